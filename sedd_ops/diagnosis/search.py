"""Tuning each fix on one part of a sample, and measuring it on the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.parallel import map_ahead
from sedd_ops.base.progress import progress_bar
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.diagnosis.advice import recommend, stands_out
from sedd_ops.diagnosis.findings import Diagnosis, Trial
from sedd_ops.diagnosis.fixes import Fix, Strength, fixes_for
from sedd_ops.diagnosis.levels import Grading
from sedd_ops.diagnosis.patches import Patches, all_crops
from sedd_ops.diagnosis.samples import Sample, common_width, read_sample
from sedd_ops.gap.change import measure_change
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.score import estimate_sedd1
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.style.compute import Compute
from sedd_ops.style.engine import Engine, map_on_cores
from sedd_ops.style.model import StyleModel
from sedd_ops.training.sample import capped

SAMPLED_FRAMES = 72
REAL_FRAMES = 48


class _Scorer:
    def __init__(self, model: StyleModel, compute: Compute) -> None:
        self._model, self._engine = model, Engine(model.featurizer, compute)

    def embed(self, sample: Sequence[Patches]) -> np.ndarray:
        grams = self._engine(all_crops(sample))
        return self._model.embed(grams.reshape(len(sample), -1, grams.shape[1]))


@dataclass(frozen=True)
class _Trials:
    scorer: _Scorer
    reference: Reference
    grading: Grading | None
    tuning: list[Patches]
    measured: list[Patches]
    before: EmbeddedSet  # of the measured frames

    def at_best_strength(self, fix: Fix) -> Trial | None:
        if (grading := self.grading) and fix.is_grade:
            # The embedding barely heeds colour, so a grade could gain by drifting away from real.
            limit = grading.mismatch(self.tuning)
            fix = replace(fix, is_allowed=lambda changed: grading.mismatch(changed) < limit)
        strength = _tune(fix, self.tuning, self.reference, self.scorer)
        return self._measure(fix, strength) if any(strength) else None

    def overexposure(self, exposure: Fix) -> list[Trial]:
        """Clipped highlights cannot be brought back, so this fault shows no gain when undone."""
        excess = self.grading.overexposure(self.tuning + self.measured) if self.grading else 0
        return [self._measure(exposure, (-excess,))] if excess else []

    def _measure(self, fix: Fix, strength: Strength) -> Trial:
        changed, shown = _applied(fix, strength, self.measured), self.measured[0]
        after = EmbeddedSet(fix.name, self.before.frames, self.scorer.embed(changed))
        middle = len(shown.crops) // 2
        pictures = (
            (shown.preview.pixels, fix.apply(shown.preview, strength)),
            (shown.crops[middle], changed[0].crops[middle]),
        )
        mismatches = None
        if self.grading and fix.is_grade:
            mismatches = self.grading.mismatch(self.measured), self.grading.mismatch(changed)
        change = measure_change(after, self.before, self.reference)
        return Trial(fix.name, strength, fix.advice(*strength), change, mismatches, pictures)


def diagnose(
    dataset: Dataset,
    real: Sequence[Dataset],
    yardstick: Yardstick,
    compute: Compute,
) -> Diagnosis:
    """`real` holds the reference's images, and is empty when only its embeddings are at hand."""
    if len(dataset.frames) < FEWEST_FRAMES + 3:
        raise SeddError(
            f"{dataset.name}: too few frames to diagnose: found {len(dataset.frames)}, "
            f"need at least {FEWEST_FRAMES + 3}; add more usable frames."
        )
    model, reference = yardstick.model, yardstick.reference
    scorer, threads = _Scorer(model, compute), compute.thread_count
    each = max(REAL_FRAMES // max(len(real), 1), FEWEST_FRAMES)
    chosen = [capped(dataset, SAMPLED_FRAMES), *(capped(one, each) for one in real)]
    read = partial(read_sample, views=model.featurizer.views, width=common_width(chosen))
    sample, *real_samples = map_ahead(read, chosen, threads=threads, ahead=threads)
    whole = EmbeddedSet(dataset.name, sample.frames, scorer.embed(sample.original))
    grading = Grading([one.original for one in real_samples]) if real else None
    parts = _divide(sample.frames)
    tuning, measured = ([sample.original[row] for row in rows] for rows in parts)
    trials = _Trials(scorer, reference, grading, tuning, measured, whole.take(parts[1]))

    sedd1 = estimate_sedd1(whole, reference)
    is_open = stands_out(sedd1, reference, grading.mismatch(sample.original) if grading else 0)
    tried: list[Trial] = []
    advised: list[Trial] = []
    if is_open:
        fixes = fixes_for(sample.original, [one for part in real_samples for one in part.original])
        with progress_bar("Trying fixes", len(fixes)) as advance:
            for trial in map_on_cores(trials.at_best_strength, fixes, threads, len(fixes)):
                tried += [trial] if trial else []
                advance(1)
        exposure = next(fix for fix in fixes if fix.name == "exposure")
        advised = recommend(tried, sedd1, reference) or trials.overexposure(exposure)
    others = [trial for trial in tried if trial.name not in {fix.name for fix in advised}]
    return Diagnosis(
        dataset.name,
        sedd1,
        is_open,
        tuned_on=len(tuning),
        measured_on=len(measured),
        fixes=tuple(advised),
        others=tuple(sorted(others, key=lambda trial: -trial.gain)),
        storage_shares=_storage_shares(sample, real_samples, scorer),
    )


def _divide(frames: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Rows to tune on and rows to measure on, in alternating runs so that few are neighbours."""
    rows = np.arange(len(frames))
    is_tuning = rows // max(len(rows) // 12, 1) % 3 == 0
    return rows[is_tuning], rows[~is_tuning]


def _applied(fix: Fix, strength: Strength, sample: Sequence[Patches]) -> list[Patches]:
    return [patches.changed(lambda picture: fix.apply(picture, strength)) for patches in sample]


def _tune(fix: Fix, sample: Sequence[Patches], reference: Reference, scorer: _Scorer) -> Strength:
    """One value at a time: the best of its grid, then of the points halfway to its neighbours."""
    gaps: dict[Strength, float] = {}

    def gap(strength: Strength) -> float:
        if strength not in gaps:
            changed = _applied(fix, strength, sample) if any(strength) else sample
            gaps[strength] = np.inf
            if not any(strength) or fix.is_allowed(changed):
                centre = scorer.embed(changed).mean(axis=0)
                gaps[strength] = float(np.linalg.norm(centre - reference.centre))
        return gaps[strength]

    best: Strength = (0.0,) * len(fix.grids)
    for axis, grid in enumerate(fix.grids):
        values = np.unique([0.0, *grid])
        for _ in range(2):
            options = [(*best[:axis], float(value), *best[axis + 1 :]) for value in values]
            place = options.index(best := min(options, key=gap))
            values = np.unique((values[max(place - 1, 0) : place + 2] + best[axis]) / 2)
    return best


def _storage_shares(sample: Sample, real: Sequence[Sample], scorer: _Scorer) -> dict[str, float]:
    def gap(own: Sequence[Patches], *others: Sequence[Patches]) -> float:
        centre = np.mean([scorer.embed(other).mean(axis=0) for other in others], axis=0)
        return float(np.linalg.norm(scorer.embed(own).mean(axis=0) - centre))

    if not real:
        return {}
    before = gap(sample.original, *(one.original for one in real))
    after = {kind: gap(*(one.alike[kind] for one in (sample, *real))) for kind in sample.alike}
    return {kind: max(1 - value / before, 0) if before else 0 for kind, value in after.items()}
