"""Searching as a team, with no coordinator."""
