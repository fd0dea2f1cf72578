"""Living under systemd: the unit, the starter files, and what the running daemon tells it."""
