"""The one exception that users are meant to see."""

from sedd_ops.base.secrets import redact


class SeddError(Exception):
    """Bad input or a missing resource. The message names the thing, the cause and the way out."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))
