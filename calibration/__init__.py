"""Procedures that produce the files that the daemon reads."""
