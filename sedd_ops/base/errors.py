"""The one exception that users are meant to see."""


class SeddError(Exception):
    """Bad input or a missing resource. The message names the thing, the cause and the way out."""
