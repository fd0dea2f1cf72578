"""From pixels and telemetry to a state estimate in the arena frame."""
