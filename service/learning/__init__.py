"""What the vehicle learns in flight: how targets move, where to look, and how it responds itself."""
