"""The error for anything that the user can put right."""


class InputError(ValueError):
    """Bad input. The message names the file, the place in it and the cause."""
