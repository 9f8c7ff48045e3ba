"""Whether a frame is night, from its pixels and from what its dataset says of it."""

from enum import StrEnum

import polars as pl


class Hint(StrEnum):
    """What metadata says of a frame: the values of the `night_hint` column."""

    NIGHT = "night"  # recorded by the simulator or the crew, for the whole drive
    LIKELY = "likely"  # a label that is known to be wrong at times
    DAY = "day"


# A label moves the bar that the pixels must pass. Plain evidence still overrules it.
_BARS = {Hint.NIGHT: 0.0, Hint.LIKELY: 0.2, Hint.DAY: 0.9}


def is_night() -> pl.Expr:
    """Judges each row by its `night_hint` and by `night`, the score of its pixels."""
    bar = pl.col("night_hint").replace_strict(
        {hint.value: bar for hint, bar in _BARS.items()}, default=0.5, return_dtype=pl.Float64
    )
    return pl.col("night") >= bar


def hint_from_label(label: pl.Expr) -> pl.Expr:
    """Reads a time of day written in words. Dawn and dusk say nothing."""
    return (
        pl.when(label.str.contains("(?i)night"))
        .then(pl.lit(Hint.LIKELY.value))
        .when(label.str.contains("(?i)day|noon|morning"))
        .then(pl.lit(Hint.DAY.value))
    )
