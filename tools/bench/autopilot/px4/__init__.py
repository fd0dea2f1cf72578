"""A stand-in for PX4 1.15 on a vehicle that has no position estimate."""
