"""Watching several targets: a mixture belief of each, and the choice of where to look next."""
