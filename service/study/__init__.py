"""Learning how targets move while flying: from sightings to the model's file, and on to the planner."""
