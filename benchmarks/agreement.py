"""How far gaps move with the precision and the device."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.extraction import DEFAULT, FLOAT32, starter
from benchmarks.frames import read_sets, write_distinct
from benchmarks.measuring import Bench, Result
from sedd_ops.datasets.source import Source
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.style.compute import Compute
from sedd_ops.style.store import FeatureStore
from sedd_ops.training.fit import fit_to_reference


def precisions(bench: Bench) -> Iterator[Result]:
    bfloat16 = DEFAULT.model_copy(update={"precision": "bfloat16"})
    differences = gap_differences(read_sets(bench.frames), bfloat16, bench.scratch)
    yield Result("bfloat16 against float32", describe(differences))


def gap_differences(
    sets: dict[str, list[bytes]], compute: Compute, scratch: Path
) -> dict[tuple[str, str], float]:
    """For each real set as the reference and each other set, how far the gap is from float32's.

    The unit is the median gap of the rendered sets to that reference.
    """
    folders = {
        name: write_distinct(scratch / name, files, min(max(len(files), 10), 30))
        for name, files in sets.items()
    }
    exact = _gaps(folders, FLOAT32, scratch / "exact")
    found = _gaps(folders, compute, scratch / "found")
    differences = {}
    for reference, gaps in exact.items():
        unit = np.median([gap for name, gap in gaps.items() if name.startswith("synthetic/")])
        for name, gap in gaps.items():
            differences[reference, name] = abs(found[reference][name] - gap) / float(unit)
    return differences


def describe(differences: dict[tuple[str, str], float]) -> str:
    (reference, name), largest = max(differences.items(), key=lambda item: item[1])
    return (
        f"{len(differences)} gaps differ by {np.mean(list(differences.values())):.2%} on average "
        f"and {largest:.2%} at most ({name} from {reference})"
    )


def _gaps(folders: dict[str, Path], compute: Compute, cache: Path) -> dict[str, dict[str, float]]:
    store = FeatureStore(cache, starter().featurizer, compute)
    datasets = {
        name: store.load(name, Source(location=str(folder), night="keep"))
        for name, folder in folders.items()
    }
    gaps = {}
    for reference, real in datasets.items():
        if reference.startswith("real/"):
            model = fit_to_reference(starter(), [real], store)
            yardstick = Yardstick.from_datasets(model, [real], store)
            gaps[reference] = {
                name: yardstick.distance(store.embed(dataset, model))
                for name, dataset in datasets.items()
                if name != reference
            }
    return gaps
