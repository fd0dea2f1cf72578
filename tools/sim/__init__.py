"""The planner alone, flown against the mission model."""
