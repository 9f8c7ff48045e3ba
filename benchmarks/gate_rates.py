"""How often the gate fails, passes or cannot decide, as the tables of docs/statistics.md.

python -m benchmarks.gate_rates WORK --renders FOLDER... --real FOLDER...

Each renderer's frames are changed and saved as builds under WORK, where a later run finds them.
They are then read, embedded and judged as `sedd compare` does, against each reference in turn.
"""

import argparse
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
import polars as pl

from benchmarks.gate_faults import HARMLESS, KNOWN_FAULTS, UNSEEN_FAULTS, Change, apply, noise
from sedd_ops.base.hashing import seed_from
from sedd_ops.comparison import choose_model
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.source import Source
from sedd_ops.gap.gate import Verdict
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.scenes import scene_of
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.style.store import FeatureStore
from sedd_ops.training.fit import fit_to_reference

MOST_SCENES = 40
DRAWN = 0.75  # the share of the scenes in each trial
SOUND = "sound"
OUTCOMES = ("fail", "inconclusive", "pass", "improved")


def halve_aliased(pixels: np.ndarray, _: np.random.Generator) -> np.ndarray:
    return pixels[::2, ::2]


CHANGES: dict[str, Change] = {
    SOUND: lambda pixels, _: pixels,
    "JPEG 85": lambda pixels, _: pixels,
    "aliased, at half size": halve_aliased,
    "frozen camera": partial(noise, sigma=2),
    **HARMLESS,
    **KNOWN_FAULTS,
    **UNSEEN_FAULTS,
}


@dataclass(frozen=True)
class Case:
    """One row of a table: which build is judged against which, and by what rule."""

    table: str
    name: str
    new: str
    old: str | None = SOUND  # None judges by a generous `max` alone
    share: float = 1  # of the frames that `new` changes; the rest are sound


CASES = [
    *(Case("Harmless", name, name) for name in (*HARMLESS, "JPEG 85")),
    Case("Harmless", "other views under the same names", "other views", "first views"),
    Case("Harmless", "unchanged, under `--max`", SOUND, None),
    *(
        Case("Fixes", f"{name} removed", SOUND, name)
        for name in ("aliasing", "banding", "noise", "ghosting, 3 pixels", "colour lost", "haze")
    ),
    *(
        Case("Known faults", name, name)
        for name in (*KNOWN_FAULTS, "frozen camera", "aliased, at half size")
    ),
    *(
        Case("Faults in 5% of frames", f"{name}{rule}", name, old, 0.05)
        for name in ("magenta sky", "black sky", "flat road", "upside down", "corrupt blocks")
        for rule, old in (("", SOUND), (", under `--max`", None))
    ),
    *(Case("Unseen faults", name, name) for name in UNSEEN_FAULTS),
]


class Builds:
    """A renderer's frames under every change, as files."""

    def __init__(self, folder: Path, work: Path, store: FeatureStore) -> None:
        self.folder, self.store = folder, store
        self.work = work / "builds" / "-".join(folder.parts[-2:])
        frames = store.load(folder.name, Source(location=str(folder))).frames["frame"]
        chosen = np.linspace(0, len(frames) - 1, min(len(frames), MOST_SCENES)).round().astype(int)
        self.names = frames.gather(chosen).to_list()

    def load(self, build: str) -> Dataset:
        folder = self.work / build
        if not folder.exists():
            unfinished = folder.with_name(f"{build}.unfinished")
            self._write(build, unfinished)
            unfinished.rename(folder)
        return self.store.load(build, Source(location=str(folder)))

    def _write(self, build: str, folder: Path) -> None:
        names, sources = self.names, self.names
        if build == "frozen camera":
            sources = [names[0]] * len(names)
        elif build in ("first views", "other views"):
            names = self.names[:-1:2]
            sources = names if build == "first views" else self.names[1::2]
        suffix = ".jpg" if build == "JPEG 85" else ".png"
        settings = [cv2.IMWRITE_JPEG_QUALITY, 85] if suffix == ".jpg" else []
        rng = np.random.default_rng(seed_from(build))
        for name, source in zip(names, sources, strict=True):
            pixels = np.asarray(cv2.imread(str(self.folder / source), cv2.IMREAD_COLOR_RGB))
            pixels = apply(CHANGES.get(build, CHANGES[SOUND]), pixels, rng)
            path = folder / PurePosixPath(name).with_suffix(suffix)
            path.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(path), cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), settings)


def only(dataset: Dataset, scenes: Sequence[str]) -> pl.DataFrame:
    return dataset.table.filter(scene_of(dataset.table).is_in(list(scenes)))


def trial(
    case: Case, load: Callable[[str], Dataset], yardstick: Yardstick, store: FeatureStore, seed: int
) -> Verdict:
    """Judge one draw of the scenes."""
    new, sound = load(case.new), load(case.old or SOUND)
    scenes = np.random.default_rng(seed).permutation(scene_of(sound.table).to_list()).tolist()
    scenes = scenes[: math.ceil(DRAWN * len(scenes))]
    changed = math.ceil(case.share * len(scenes))
    table = pl.concat([only(new, scenes[:changed]), only(sound, scenes[changed:])])
    candidate = yardstick.embed(new.with_frames(table), store)
    if case.old is None:
        return yardstick.judge(candidate, GateRule(max=1000))
    baseline = yardstick.embed(sound.with_frames(only(sound, scenes)), store)
    return yardstick.judge(candidate, GateRule(), baseline)


def show(results: pl.DataFrame) -> None:
    for (table,), rows in results.group_by("table", maintain_order=True):
        print(f"\n| {table} | Fail | Inconclusive | Pass | Of all, improved | Worst renderer |")
        print("|---|--:|--:|--:|--:|---|")
        wanted = {"Harmless": ["pass", "improved"], "Fixes": ["improved"]}.get(table, ["fail"])
        for name, trials in [*rows.group_by("case", maintain_order=True), (("**All**",), rows)]:
            fail, unsure, passed, improved = (
                trials["outcome"].to_list().count(outcome) / len(trials) for outcome in OUTCOMES
            )
            right = trials.group_by("renderer").agg(pl.col("outcome").is_in(wanted).mean())
            renderer, share = right.sort("outcome", "renderer").row(0)
            worst = f"{renderer}: {share:.0%} right" if share < 1 else ""
            shares = (f"{share:.0%}" for share in (fail, unsure, passed + improved, improved))
            print(f"| {name[0]} | {' | '.join(shares)} | {worst} |")
        print(f"\n{len(rows):,} trials.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--renders", type=Path, nargs="+", required=True)
    parser.add_argument("--real", type=Path, nargs="+", required=True)
    parser.add_argument("--model", help="a model file, in place of the starter")
    parser.add_argument("--draws", type=int, default=2, help="trials per renderer and reference")
    parser.add_argument("--tables", nargs="+", help="only the tables that begin with these words")
    arguments = parser.parse_args()

    model = choose_model(arguments.model, None).model
    store = FeatureStore(arguments.work / "cache", model.featurizer)
    yardsticks = {}
    for folder in arguments.real:
        real = store.load(folder.name, Source(location=str(folder)))
        fitted = fit_to_reference(model, [real], store)
        yardsticks[folder.name] = Yardstick.from_datasets(fitted, [real], store)
    cases = [case for case in CASES if case.table.startswith(tuple(arguments.tables or [""]))]
    rows = []
    for folder in arguments.renders:
        load = cache(Builds(folder, arguments.work, store).load)
        for case, (real_name, yardstick) in product(cases, yardsticks.items()):
            for draw in range(arguments.draws):
                verdict = trial(case, load, yardstick, store, seed_from(real_name, draw))
                outcome = "improved" if verdict.improved else verdict.outcome
                rows.append(
                    (case.table, case.name, folder.name, real_name, outcome, verdict.reason)
                )
    columns = ["table", "case", "renderer", "real", "outcome", "reason"]
    results = pl.DataFrame(rows, columns, orient="row")
    results.write_csv(arguments.work / "trials.csv")
    show(results)


if __name__ == "__main__":
    main()
