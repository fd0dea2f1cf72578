"""A simulated hall, vehicle and autopilot that give the daemon only bytes and pixels."""
