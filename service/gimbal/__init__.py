"""The optional third camera, on a gimbal with zoom. It helps to find targets; safety never rests on it."""
