"""Learns the vertical response in flight, and a height policy from it."""
