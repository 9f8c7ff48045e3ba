"""Tuning each fix on one part of a sample, measuring it on the rest, and choosing the advice."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import numpy as np

from sedd_ops.base.errors import SeddError
from sedd_ops.base.parallel import map_ahead
from sedd_ops.base.progress import progress_bar
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.diagnosis.findings import Diagnosis, Effect, LutEffect, Trial
from sedd_ops.diagnosis.fixes import Fix, Setting, Strength, fixes_for
from sedd_ops.diagnosis.levels import Grading, clipped_share
from sedd_ops.diagnosis.lut import Lut
from sedd_ops.diagnosis.samples import (
    Edit,
    Patches,
    Sample,
    all_crops,
    common_width,
    edited,
    read_sample,
)
from sedd_ops.gap.change import measure_change
from sedd_ops.gap.score import estimate_sedd1
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet
from sedd_ops.gap.wording import percent
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.style.compute import Compute
from sedd_ops.style.engine import Engine, map_on_cores
from sedd_ops.training.sample import capped

SAMPLED_FRAMES = 72
REAL_FRAMES = 48
FEWEST_TO_DIAGNOSE = FEWEST_FRAMES + 3  # a third of them is for tuning
LEAST_SHARE = 0.03  # of the gap, for a fix to be worth making


def diagnose(
    dataset: Dataset, real: Sequence[Dataset], yardstick: Yardstick, compute: Compute
) -> Diagnosis:
    """`real` holds the reference's images, and is empty when only its embeddings are at hand."""
    if len(dataset.frames) < FEWEST_TO_DIAGNOSE:
        raise SeddError(
            f"{dataset.name}: too few frames to diagnose: found {len(dataset.frames)}, "
            f"need at least {FEWEST_TO_DIAGNOSE}; add more usable frames."
        )
    threads = compute.thread_count
    each = max(REAL_FRAMES // max(len(real), 1), FEWEST_FRAMES)
    chosen = [capped(dataset, SAMPLED_FRAMES), *(capped(one, each) for one in real)]
    read = partial(read_sample, views=yardstick.model.featurizer.views, width=common_width(chosen))
    sample, *real_samples = map_ahead(read, chosen, threads=threads, ahead=threads)
    cameras = [one.original for one in real_samples]
    search = _Search(dataset.name, sample, cameras, yardstick, compute)

    sedd1, floor = estimate_sedd1(search.whole, yardstick.reference), yardstick.reference.floor
    stands_out = sedd1.low > (floor.sedd1 if floor else 0)
    fixes = fixes_for(sample.original, [one for camera in cameras for one in camera])
    trials = []
    with progress_bar("Trying fixes", len(fixes)) as advance:
        for trial in map_on_cores(search.try_fix, fixes, threads, len(fixes)):
            trials += [trial] if trial else []
            advance(1)
    advised, others, together = search.choose(trials)
    clipped = (clipped_share(sample.original), max(map(clipped_share, cameras))) if real else None
    return Diagnosis(
        dataset.name,
        datetime.now(UTC),
        sedd1,
        search.parts_of(search.before),
        stands_out or bool(advised),
        tuned_on=len(search.tuning),
        measured_on=len(search.measured),
        fixes=tuple(advised),
        others=tuple(others),
        together=together if len(advised) > 1 else None,
        lut=search.bake(advised),
        storage_shares=search.storage_shares(sample, real_samples) if real else {},
        clipped=clipped,
    )


class _Search:
    """One sample under one yardstick, divided into frames to tune on and frames to measure on."""

    def __init__(
        self,
        name: str,
        sample: Sample,
        cameras: Sequence[Sequence[Patches]],
        yardstick: Yardstick,
        compute: Compute,
    ) -> None:
        self._yardstick = yardstick
        self._engine = Engine(yardstick.model.featurizer, compute)
        self._grading = Grading(cameras) if cameras else None
        self.whole = EmbeddedSet(name, sample.frames, self._embed(sample.original))
        # The two parts alternate in runs, so that few of their frames are neighbours.
        rows = np.arange(len(self.whole))
        is_tuning = rows // max(len(rows) // 12, 1) % 3 == 0
        self.tuning = [sample.original[row] for row in rows[is_tuning]]
        self.measured = [sample.original[row] for row in rows[~is_tuning]]
        self.before = self.whole.take(rows[~is_tuning])
        self._untuned_gap = self._fixable_gap(self.whole.embeddings[is_tuning])

    def try_fix(self, fix: Fix) -> Trial | None:
        """The fix at its best strength, or None if it helps at none."""
        setting = self._tune(fix)
        if not any(setting.strength):
            return None
        shown = self.measured[0]
        middle = len(shown.crops) // 2
        pictures = (
            (shown.preview.pixels, setting(shown.preview)),
            (shown.crops[middle], edited([shown], setting)[0].crops[middle]),
        )
        effect = self._effect(self._measure(setting))
        return Trial(effect.change, effect.parts, setting, pictures)

    def choose(self, trials: Sequence[Trial]) -> tuple[list[Trial], list[Trial], Effect | None]:
        """The advised fixes in order, the others with an objection each, and the joint effect.

        A fix must gain clearly alone, and again after those before it: most colour fixes can
        stand in for each other, and making them all would overshoot.
        """
        advised: list[Trial] = []
        others = []
        so_far = self.before
        for trial in sorted(trials, key=_merit, reverse=True):
            objection = _objection(trial)
            if not objection:
                after = self._measure(*(one.setting for one in (*advised, trial)))
                if _objection(self._effect(after, since=so_far)):
                    objection = "it adds no clear gain to the advised fixes"
                else:
                    advised.append(trial)
                    so_far = after
            if objection:
                others.append(replace(trial, objection=objection))
        return advised, others, self._effect(so_far) if advised else None

    def bake(self, advised: Sequence[Trial]) -> LutEffect | None:
        colour_fixes = [trial for trial in advised if trial.setting.fix.kind == "colour"]
        if not colour_fixes:
            return None
        lut = Lut([trial.setting for trial in colour_fixes])
        effect = self._effect(self._measure(lut))
        names = tuple(trial.name for trial in colour_fixes)
        return (
            None if _objection(effect) else LutEffect(effect.change, effect.parts, names, lut.cube)
        )

    def storage_shares(self, sample: Sample, real: Sequence[Sample]) -> dict[str, float]:
        """How much of the gap goes when both sides are stored alike."""

        def centre(*datasets: Sequence[Patches]) -> np.ndarray:
            return np.mean([self._embed(one).mean(axis=0) for one in datasets], axis=0)

        before = float(np.linalg.norm(self.whole.centre - centre(*(r.original for r in real))))
        shares = {}
        for kind, own in sample.stored_alike.items():
            offset = centre(own) - centre(*(one.stored_alike[kind] for one in real))
            shares[kind] = max(1 - float(np.linalg.norm(offset)) / before, 0) if before else 0
        return shares

    def parts_of(self, embedded: EmbeddedSet) -> dict[str, float]:
        return self._yardstick.model.split_gap(embedded.centre - self._yardstick.reference.centre)

    def _tune(self, fix: Fix) -> Setting:
        """One number at a time: the best of its grid, then of the points halfway to the next."""
        best: Strength = (0.0,) * len(fix.grids)
        gaps = {best: self._untuned_gap}

        def gap(strength: Strength) -> float:
            if strength not in gaps:
                changed = edited(self.tuning, fix.at(strength))
                is_allowed = self._is_allowed(fix, changed)
                gaps[strength] = self._fixable_gap(self._embed(changed)) if is_allowed else np.inf
            return gaps[strength]

        for axis, grid in enumerate(fix.grids):
            values = np.unique([0.0, *grid])
            for _ in range(2):
                options = [(*best[:axis], float(value), *best[axis + 1 :]) for value in values]
                best = min(options, key=gap)
                place = options.index(best)
                values = np.unique((values[max(place - 1, 0) : place + 2] + best[axis]) / 2)
        return fix.at(best)

    def _fixable_gap(self, embeddings: np.ndarray) -> float:
        """The gap without its rendering part, which a camera-side change can hide but not mend."""
        offset = embeddings.mean(axis=0) - self._yardstick.reference.centre
        parts = self._yardstick.model.split_gap(offset)
        return float(np.linalg.norm([parts["camera"], parts["damage"]] if parts else offset))

    def _is_allowed(self, fix: Fix, changed: Sequence[Patches]) -> bool:
        if self._grading and fix.kind != "detail":
            # A grade could lower the gap merely by hiding what looks rendered.
            return self._grading.allows(changed, self.tuning)
        return fix.is_allowed(changed)

    def _measure(self, *edits: Edit) -> EmbeddedSet:
        sample = self.measured
        for edit in edits:
            sample = edited(sample, edit)
        return replace(self.before, embeddings=self._embed(sample))

    def _effect(self, after: EmbeddedSet, since: EmbeddedSet | None = None) -> Effect:
        change = measure_change(after, since or self.before, self._yardstick.reference)
        return Effect(change, self.parts_of(after))

    def _embed(self, sample: Sequence[Patches]) -> np.ndarray:
        grams = self._engine(all_crops(sample))
        return self._yardstick.model.embed(grams.reshape(len(sample), -1, grams.shape[1]))


def _merit(trial: Trial) -> float:
    """Its gain. A fix that can imitate the others must beat them by more than chance."""
    return trial.gain_interval[0] if trial.setting.fix.is_general else trial.gain


def _objection(effect: Effect) -> str:
    """Why an edit is not worth making, or nothing if it is."""
    low, high = effect.gain_interval
    if high < 0:
        return "it widens the gap"
    if low <= 0:
        return "its effect cannot be told from none"
    if effect.share_closed < LEAST_SHARE:
        return f"it closes less than {percent(LEAST_SHARE)} of the gap"
    return ""
