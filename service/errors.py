"""The error that a user can put right."""


class BadInputError(ValueError):
    """Its message is complete: the command line prints it alone and exits 2."""
