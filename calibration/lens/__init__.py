"""A lens, from photos of a board or from another program's file."""
