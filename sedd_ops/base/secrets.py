"""Keeping the credentials in URLs out of messages and files."""

import re

# Secret keys may hold a slash, so a password runs to the last @, unless it is a port number.
_USER_INFO = re.compile(r"(?<=s3://)[^\s/:@]*:\S*@|(?<=://)(?:[^\s/:@]*:(?!\d+/)\S*|[^\s/]+)@")
# In Azure's URLs, what stands before the @ is a container.
_AZURE = re.compile(r"\b((?:abfss?|wasbs?|az)://[\w$-]+@)")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"]*=[^\s'\"]*")


def redact(text: str) -> str:
    """`text` without the user names, passwords and signed queries of the URLs in it."""
    parts = _AZURE.split(text)
    parts[::2] = [_USER_INFO.sub("", part) for part in parts[::2]]
    return _QUERY.sub(r"\1", "".join(parts))
