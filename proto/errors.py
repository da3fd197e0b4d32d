"""The error that users are meant to read."""


class BlobwireError(Exception):
    """Bad input. The message is a plain sentence that names the cause, and is shown without a traceback."""
