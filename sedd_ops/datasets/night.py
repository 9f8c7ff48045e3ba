"""Whether a frame is night, from its pixels, the rest of its drive and its dataset's labels."""

import math
from enum import StrEnum

import polars as pl


class Hint(StrEnum):
    """What metadata says of a frame: the values of the `night_hint` column."""

    NIGHT = "night"  # recorded by the simulator or the crew, for the whole drive
    LIKELY = "likely"  # a label that is known to be wrong at times
    DAY = "day"


# Labels and drives add to the pixels' log odds of night.
_LABEL_EVIDENCE = {Hint.LIKELY.value: 1.4, Hint.DAY.value: -2.2}
_MOST_EVIDENCE = 5.0  # so that the plainest pixels overrule both
# Only frames past these scores vote on their drive. Shade can resemble night, so that bar is high.
_PLAIN_DAY, _PLAIN_NIGHT = 0.1, 0.99
_MIXED_ODDS = 15  # a drive whose vote is closer than this holds both, and says nothing
_VOTE_WEIGHT = 3.0
_SPARE_VOTES = 0.05  # for each side, so that one or two frames do not settle a drive


def is_night() -> pl.Expr:
    """Judges each row of a dataset's whole table by its pixels, its drive and its label."""
    hint = pl.col("night_hint")
    label = hint.replace_strict(_LABEL_EVIDENCE, default=0.0, return_dtype=pl.Float64)
    evidence = (label + _drive_evidence()).clip(-_MOST_EVIDENCE, _MOST_EVIDENCE)
    looks_like_night = pl.col("night") >= 1 / (1 + evidence.exp())
    return (hint.eq_missing(Hint.NIGHT.value) | looks_like_night) & ~pl.col("blank")


def _drive_evidence() -> pl.Expr:
    """A drive is nearly always all day or all night, so its plain frames settle the others."""
    score = pl.col("night").filter(~pl.col("blank"))
    nights = (score >= _PLAIN_NIGHT).sum() + _SPARE_VOTES
    days = (score <= _PLAIN_DAY).sum() + _SPARE_VOTES
    # Simulators replay one route under several conditions, and labels divide a mixed folder.
    log_odds = (nights / days).log().over("drive", "condition", "night_hint")
    mixed = math.log(_MIXED_ODDS)
    return _VOTE_WEIGHT * (log_odds - log_odds.clip(-mixed, mixed))


def hint_from_label(label: pl.Expr) -> pl.Expr:
    """Reads a time of day written in words. Dawn and dusk say nothing."""
    return (
        pl.when(label.str.contains("(?i)night"))
        .then(pl.lit(Hint.LIKELY.value))
        .when(label.str.contains("(?i)day|noon|morning"))
        .then(pl.lit(Hint.DAY.value))
    )
