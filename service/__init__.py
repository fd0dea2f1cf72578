"""The flight daemon."""
