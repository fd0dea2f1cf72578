"""From a wanted motion to an attitude setpoint."""
