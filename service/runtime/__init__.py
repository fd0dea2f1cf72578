"""Threads, clocks and devices around the flight logic."""
