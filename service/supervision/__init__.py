"""The mission's phases, and what each fault does to them."""
