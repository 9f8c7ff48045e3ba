"""Tuning each fix on one part of a sample, and measuring it on the rest."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.diagnosis.findings import Diagnosis, Trial
from sedd_ops.diagnosis.fixes import Fix, Strength, fixes_for
from sedd_ops.diagnosis.patches import Patches, all_crops
from sedd_ops.diagnosis.samples import Sample, common_width, read_sample
from sedd_ops.errors import SeddError
from sedd_ops.gap.change import measure_change
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.score import estimate_sedd1
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet
from sedd_ops.parallel import map_ahead
from sedd_ops.progress import progress_bar
from sedd_ops.style.compute import Compute
from sedd_ops.style.engine import Engine, map_on_cores
from sedd_ops.style.model import StyleModel
from sedd_ops.training.sample import stable_sample

SAMPLED_FRAMES = 72
TUNING_FRAMES = 24
REAL_FRAMES = 48
# A fix is worth advising when it closes this share of the gap, and half of the floor.
LEAST_SHARE = 0.03
# Colour transfer imitates each of the simple colour fixes, which name a cause; it must do clearly
# better to stand before them.
TRANSFER_HANDICAP = 0.75


class _Scorer:
    def __init__(self, model: StyleModel, compute: Compute) -> None:
        self._model, self._engine = model, Engine(model.featurizer, compute)

    def embed(self, sample: Sequence[Patches]) -> np.ndarray:
        grams = self._engine(all_crops(sample))
        return self._model.embed(grams.reshape(len(sample), -1, grams.shape[1]))


def diagnose(
    dataset: Dataset,
    real: Sequence[Dataset],
    reference: Reference,
    model: StyleModel,
    compute: Compute,
) -> Diagnosis:
    """`real` holds the reference's images, and is empty when only its embeddings are at hand."""
    if len(dataset.frames) < FEWEST_FRAMES + 3:
        raise SeddError(
            f"{dataset.name}: too few frames to diagnose: found {len(dataset.frames)}, "
            f"need at least {FEWEST_FRAMES + 3}; add more usable frames."
        )
    scorer, views, threads = _Scorer(model, compute), model.featurizer.views, compute.thread_count
    chosen = [dataset.with_frames(stable_sample(dataset.frames, SAMPLED_FRAMES))]
    each = max(REAL_FRAMES // max(len(real), 1), FEWEST_FRAMES)
    chosen += [one.with_frames(stable_sample(one.frames, each)) for one in real]
    width = common_width(chosen)
    sample, *real_samples = map_ahead(
        lambda one: read_sample(one, views, width), chosen, threads=threads, ahead=threads
    )
    whole = EmbeddedSet(dataset.name, sample.frames, scorer.embed(sample.original))
    tuning_rows, measured_rows = _divide(sample.frames)
    tuning = [sample.original[row] for row in tuning_rows]
    measured, before = [sample.original[row] for row in measured_rows], whole.take(measured_rows)

    def try_fix(fix: Fix) -> Trial | None:
        if not any(strength := _tune(fix, tuning, reference, scorer)):
            return None
        changed = _applied(fix, strength, measured)
        after = EmbeddedSet(fix.name, before.frames, scorer.embed(changed))
        shown, middle = measured[0], len(views.zones) // 2
        pictures = (
            (shown.preview.pixels, fix.apply(shown.preview, strength)),
            (shown.crops[middle], changed[0].crops[middle]),
        )
        change = measure_change(after, before, reference)
        return Trial(fix.name, strength, fix.advice(*strength), change, pictures)

    sedd1, floor = estimate_sedd1(whole, reference), reference.floor
    stands_out = sedd1.low > (floor.sedd1 if floor else 0)
    fixes = fixes_for(sample.original, [one for part in real_samples for one in part.original])
    trials = []
    with progress_bar("Trying fixes", len(fixes)) as advance:
        for trial in map_on_cores(try_fix, fixes if stands_out else [], threads, len(fixes)):
            trials += [trial] if trial else []
            advance(1)
    trials.sort(key=lambda t: -t.gain * (TRANSFER_HANDICAP if t.name == "colour_transfer" else 1))
    least = max(LEAST_SHARE * sedd1.value, floor.sedd1 / 2 if floor else 0)
    helps = [trial.gain > least and trial.gain_interval[0] > 0 for trial in trials]
    return Diagnosis(
        dataset.name,
        sedd1,
        stands_out,
        tuned_on=len(tuning),
        measured_on=len(measured),
        fixes=tuple(trial for trial, good in zip(trials, helps, strict=True) if good),
        others=tuple(trial for trial, good in zip(trials, helps, strict=True) if not good),
        storage_shares=_storage_shares(sample, real_samples, scorer),
    )


def _divide(frames: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Rows to tune on and rows to measure on, in alternating runs so that few are neighbours."""
    rows = np.arange(len(frames))
    is_tuning = rows // max(len(rows) // 12, 1) % 3 == 0
    tuning = rows[is_tuning][:TUNING_FRAMES]
    return tuning, rows[~is_tuning]


def _applied(fix: Fix, strength: Strength, sample: Sequence[Patches]) -> list[Patches]:
    return [patches.with_pixels(fix.apply(patches.strip, strength)) for patches in sample]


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
