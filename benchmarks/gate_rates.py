"""Coverage of the intervals and the gate's rates, as the tables of docs/statistics.md.

Run from the checkout: python -m benchmarks.gate_rates FRAMES
FRAMES holds real/{bdd100k,driveai,kitti}, synthetic/{carla,vkitti2}.
"""

import argparse
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from sedd_ops.base.files import user_cache
from sedd_ops.datasets.source import Source
from sedd_ops.gap.gate import judge
from sedd_ops.gap.health import find_outlying
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.score import estimate_sedd1
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.scoring.yardstick import embedded_set
from sedd_ops.studies.changes import ChangedFrames
from sedd_ops.style.store import FeatureStore
from sedd_ops.style.weights import load_trunk_weights
from sedd_ops.training.starter.model import starter_model
from tests.gap.simulation import embedded, footage, offset, real, rebuilt, simulated
from tests.gap.trials import change_coverage, score_coverage

TRIALS = 200
DRIVES = {"5": [8] * 5, "5, of 2 to 35 frames": [2, 3, 6, 12, 35], "10": [8] * 10, "30": [8] * 30}
ROUTES = (5, 10, 30)
SIZES = (10, 20, 40)
EVERY_FRAME = ("JPEG 75", "banding 16", "aliasing 2", "smearing 3", "heavy noise")
FEW_FRAMES = ("static", "mask", "depth map", "broken sky")

Builds = Callable[[np.random.Generator], tuple[EmbeddedSet, EmbeddedSet | None]]


def show(title: str, heads: Iterable[str], rows: Iterable[list[str]]) -> None:
    heads = list(heads)
    print(f"\n{title}\n\n| {' | '.join(heads)} |\n|{'---|' * len(heads)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def rates(builds: Builds, reference: Reference, limit: float | None = None) -> str:
    """Percent of trials that fail and that pass; the rest are inconclusive."""
    trials = (builds(np.random.default_rng(trial)) for trial in range(TRIALS))
    outcomes = [judge(new, reference, GateRule(max=limit), old).outcome for new, old in trials]
    return " / ".join(f"{100 * outcomes.count(kind) / TRIALS:.0f}" for kind in ("fail", "pass"))


def simulated_coverage() -> Iterator[list[str]]:
    settings = [(gap, decay) for gap in (0, 0.5, 4) for decay in (0, 1, 2.5)]
    for name, sizes in DRIVES.items():
        found = [
            score_coverage(sizes, gap=gap, decay=decay, trials=TRIALS)
            + tuple(
                change_coverage(sizes, gap=gap, paired=paired, decay=decay, trials=TRIALS)
                for paired in (True, False)
            )
            for gap, decay in settings
        ]
        yield [name, *(f"{one.mean():.0%} ({one.min():.0%})" for one in np.transpose(found))]


def simulated_rates() -> Iterator[list[str]]:
    def builds(
        routes: int, growth: float, paired: bool, rng: np.random.Generator
    ) -> tuple[EmbeddedSet, EmbeddedSet]:
        sizes = [8] * routes
        old = simulated("old", rng, sizes, offset(5))
        if not paired:
            return simulated("new", rng, sizes, offset(5 + 5 * growth)), old
        moved = old.embeddings + offset(5 * growth) + 0.3 * footage(rng, sizes)[0]
        return rebuilt(old, "new", moved), old

    reference = real(np.random.default_rng(TRIALS), bandwidth=3.5)
    for paired in (True, False):
        for growth in (0, 0.05, 0.1, 0.25):
            cells = [rates(partial(builds, routes, growth, paired), reference) for routes in ROUTES]
            yield ["same" if paired else "other", f"{growth:+.0%}", *cells]


class Footage:
    """The public frames under the starter model."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.model = folder, starter_model(load_trunk_weights())
        self.store = FeatureStore(user_cache(), self.model.featurizer)
        real_sets = [self.load(f"real/{name}")[0] for name in ("kitti", "driveai")]
        self.reference = Reference(real_sets, self.model.bandwidth)

    def load(self, name: str, *changes: str) -> tuple[EmbeddedSet, dict[str, np.ndarray]]:
        """A dataset's daytime frames, and their embeddings after each change to the pixels."""
        dataset = self.store.load(name, Source(location=str(self.folder / name)))
        kept = replace(embedded_set(dataset, self.store.embed(dataset, self.model)), lost={})
        if not changes:
            return kept, {}
        grams = self.store.copy_grams(dataset, ChangedFrames(changes))
        return kept, {change: self.model.embed(grams[:, i]) for i, change in enumerate(changes)}

    def gap(self, embeddings: np.ndarray) -> float:
        return float(np.linalg.norm(embeddings.mean(axis=0) - self.reference.centre))


def real_coverage(frames: Footage) -> Iterator[list[str]]:
    """A dataset stands for the population, and both sides are drawn from it with replacement."""
    rides, towns = (frames.load(name)[0] for name in ("real/bdd100k", "synthetic/carla"))
    for source in (rides, frames.reference.sets[0], towns):
        truth = np.linalg.norm(source.centre - rides.centre)
        hits = np.zeros(len(ROUTES))
        for trial in range(TRIALS):
            rng = np.random.default_rng(trial)
            drawn = embedded("real", rng.choice(rides.embeddings, 40))
            reference = Reference([drawn], frames.model.bandwidth)
            for i, drives in enumerate(ROUTES):
                batch = embedded("batch", rng.choice(source.embeddings, drives))
                estimate = estimate_sedd1(batch, reference)
                hits[i] += estimate.low <= truth <= estimate.high
        yield [source.name, f"{truth:.2f}", *(f"{count / TRIALS:.0%}" for count in hits)]


def real_rates(frames: Footage, name: str) -> Iterator[list[str]]:
    source, changed = frames.load(name, *EVERY_FRAME, *FEW_FRAMES)
    gap = frames.gap(source.embeddings)

    def builds(
        size: int, change: str | None, against: bool, rng: np.random.Generator
    ) -> tuple[EmbeddedSet, EmbeddedSet | None]:
        # Frames are dealt from the drives in turn, so that each batch holds every town.
        shuffled = source.frames.with_row_index("row")[rng.permutation(len(source))]
        order = shuffled.sort(pl.int_range(pl.len()).over("drive"), maintain_order=True)["row"]
        rows, others = order[:size].to_numpy(), order[size : 2 * size].to_numpy()
        old = source.take(rows)
        if change is None:
            return source.take(others), old if against else None
        embeddings = old.embeddings.copy()
        hit = slice(math.ceil(0.05 * size) if change in FEW_FRAMES else size)
        embeddings[hit] = changed[change][rows[hit]]
        return replace(old, embeddings=embeddings), old if against else None

    def cells(change: str | None, limit: float | None = None) -> list[str]:
        against = limit is None
        return [rates(partial(builds, n, change, against), frames.reference, limit) for n in SIZES]

    yield ["nothing; other scenes", "`--against`", "0%", *cells(None)]
    yield ["nothing", "`--max` at the true gap", "0%", *cells(None, gap)]
    for change in EVERY_FRAME:
        growth = frames.gap(changed[change]) / gap - 1
        yield [change, "`--against`", f"{growth:+.0%}", *cells(change)]
    for change in FEW_FRAMES:
        yield [f"{change} in 5%", "`--against`", "", *cells(change)]
        yield [f"{change} in 5%", "a generous `--max`", "", *cells(change, 100)]


def sound_frames_called_broken(frames: Footage) -> Iterator[list[str]]:
    """Batches in which one frame in ten is of another kind, but none is broken."""
    weathers, rides, towns = (
        frames.load(name)[0] for name in ("synthetic/vkitti2", "real/bdd100k", "synthetic/carla")
    )
    is_fog = weathers.frames["frame"].str.starts_with("fog").to_numpy()
    clear, fog = weathers.embeddings[~is_fog], weathers.embeddings[is_fog]
    mixes = {
        "Virtual KITTI 2, fog among clear": (clear, fog),
        "Virtual KITTI 2, clear among fog": (fog, clear),
        "fog among CARLA": (towns.embeddings, fog),
        "CARLA among BDD100K": (rides.embeddings, towns.embeddings),
    }
    for name, (most, few) in mixes.items():
        parts = np.array_split(few, math.ceil(9 * len(few) / len(most)))
        batches = [embedded("mix", np.concatenate([part, most])) for part in parts]
        found = sum(int(find_outlying(batch, frames.reference, None).sum()) for batch in batches)
        yield [name, str(len(few)), str(found)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    frames = Footage(parser.parse_args().frames)
    drives = [f"{count} drives" for count in ROUTES]
    sizes = [f"{count} frames" for count in SIZES]
    for name in ("synthetic/carla", "real/bdd100k"):
        heads = ["Planted", "Rule", "True change", *sizes]
        show(f"Gate on {name}, % fail / % pass", heads, real_rates(frames, name))
    show("Mixed batches", ["Batch", "Odd frames", "Outlying"], sound_frames_called_broken(frames))
    show("Coverage on real frames", ["Batch", "True SEDD1", *drives], real_coverage(frames))
    show("Simulated gate, % fail / % pass", ["Scenes", "True change", *drives], simulated_rates())
    heads = ["Drives", "SEDD1", "SEDD2", "Paired change", "Unpaired change"]
    show("Simulated coverage, mean (worst)", heads, simulated_coverage())


if __name__ == "__main__":
    main()
