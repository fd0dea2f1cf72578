"""How the airframe answers its commands, from the log of a step-test flight."""
