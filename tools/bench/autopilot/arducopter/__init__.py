"""A stand-in for ArduCopter 4.7 on a vehicle that has no position estimate."""
