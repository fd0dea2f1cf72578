"""The live page: what the daemon shows of itself, and the process that serves it."""
