"""Flight logs: what goes in them, and writing, mending, reading and replaying them."""
