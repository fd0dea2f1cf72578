"""Where the landmarks are, from carrying a camera round the room or from another program's file."""
