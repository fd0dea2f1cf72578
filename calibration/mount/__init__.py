"""A camera's rotation and delay against the autopilot, from rocking the vehicle."""
