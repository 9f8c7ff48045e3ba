"""Which of the tried fixes are worth making, and in what order."""

from collections.abc import Sequence

from sedd_ops.diagnosis.findings import Trial
from sedd_ops.gap.intervals import Estimate
from sedd_ops.gap.reference import Reference

LEAST_SHARE = 0.03
# In kernel bandwidths. Real cameras differ by this much from each other with nothing wrong.
BETWEEN_CAMERAS = 0.15
# Mismatches of grading: a sample of the reference's own camera stays under the first.
USUAL, CLEARLY_OFF = 1.25, 1.75
LEFT_WHEN_RESTORED = 0.6


def stands_out(sedd1: Estimate, reference: Reference, mismatch: float) -> bool:
    """Whether there is a gap to explain. Clearly wrong colours confirm a faint one."""
    return (sedd1.value if mismatch > CLEARLY_OFF else sedd1.low) > _floor(reference)


def recommend(trials: Sequence[Trial], sedd1: Estimate, reference: Reference) -> list[Trial]:
    """The clear gains, largest first, behind a fix that names the cause.

    Colour transfer and the simple colour fixes imitate each other, and their gains differ by
    little more than noise. The one that restores the reference's grading has that evidence besides.
    """
    least = max(LEAST_SHARE * sedd1.value, _floor(reference) / 2)
    is_near_real = sedd1.value < BETWEEN_CAMERAS * reference.bandwidth
    clear = [t for t in trials if t.gain > least and t.gain_interval[0] > 0 and not is_near_real]
    clear.sort(key=lambda trial: -trial.gain)
    enough = clear[0].gain / 3 if clear else LEAST_SHARE * sedd1.value
    causes = []
    for trial in trials:
        before, after = trial.mismatches or (0, 0)
        is_restored = after < LEFT_WHEN_RESTORED * before and (
            after < CLEARLY_OFF or not is_near_real
        )
        if before > USUAL and is_restored and trial.gain > enough:
            causes.append((after, trial))
    first = [min(causes, key=lambda cause: cause[0])[1]] if causes else []
    return first + [trial for trial in clear if trial not in first]


def _floor(reference: Reference) -> float:
    return reference.floor.sedd1 if reference.floor else 0
