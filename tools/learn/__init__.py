"""Learning target motion on the ground: reading tracks, tuning, scoring and drawing."""
