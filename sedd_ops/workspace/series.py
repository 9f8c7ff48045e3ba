"""Builds that follow one another: which series a name belongs to, and in which order."""

import re

# A commit hash has a digit, which tells it from a word such as "facade".
_HASH = r"(?<![^\W_])g?(?=[a-f]*\d)[0-9a-f]{7,40}"
_DATE = r"\d{4}-?\d\d-?\d\d(?:T[\d:.-]+Z?)?"
_NUMBER = r"(?:(?<![^\W_])[vr])?\d+(?:\.\d+)*"
_SEPARATOR = r"[\s_.#@+-]"
# After the first, a closing part must stand apart: "ue5-041" is a build of "ue5".
_CLOSING = re.compile(
    rf"{_SEPARATOR}*(?:{_HASH}|{_DATE}|{_NUMBER})(?:{_SEPARATOR}+(?:{_HASH}|{_DATE}|{_NUMBER}))*$",
    re.IGNORECASE,
)
_SEPARATE_CLOSING = re.compile(rf"(?<!{_SEPARATOR})(?={_SEPARATOR}){_CLOSING.pattern}", re.I)
UNNAMED = "builds"


def series_of(name: str) -> str:
    """The name without its closing number, date or commit hash."""
    if _CLOSING.fullmatch(name):
        return UNNAMED
    closing = _SEPARATE_CLOSING.search(name) or _CLOSING.search(name)
    return name[: closing.start()] if closing else name


def build_order(name: str) -> list[int]:
    """Sorts a series' builds by their numbers, up to the first hash, which tells no order."""
    closing = name.removeprefix(series_of(name))
    hashes = (found for found in re.finditer(_HASH, closing) if not found[0].isdigit())
    end = next((found.start() for found in hashes), len(closing))
    return [int(number) for number in re.findall(r"\d+", closing[:end])]
