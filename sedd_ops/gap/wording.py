"""How scores are written in sentences and tables."""

import math
from collections.abc import Sequence

NAMED = 5  # how many drives or frames a verdict names


def figure(value: float, *, signed: bool = False) -> str:
    """Three significant digits, but no exponent and no more than four decimals."""
    if abs(value) < 5e-5:
        return "0"
    decimals = min(max(2 - math.floor(math.log10(abs(value))), 0), 4)
    return f"{value:{'+' if signed else ''},.{decimals}f}"


def span(interval: tuple[float, float], *, signed: bool = False) -> str:
    return f"{figure(interval[0], signed=signed)} to {figure(interval[1], signed=signed)}"


def percent(share: float, *, signed: bool = False) -> str:
    """Whole percents, with one decimal for the small ones that decide a gate."""
    if abs(share) < 5e-4:
        return "0%"
    text = f"{100 * share:{'+' if signed else ''},.{1 if abs(share) < 0.1 else 0}f}"
    return text.removesuffix(".0") + "%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMED:,} more" if len(names) > NAMED else ""
    return ", ".join(names[:NAMED]) + more
