"""Figure 3: do shallow layers group frames by dataset, and deep ones by scene?"""

from collections.abc import Sequence

import numpy as np
import polars as pl
import torch
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits
from torchvision.models import resnet18
from torchvision.models.feature_extraction import create_feature_extractor
from torchvision.transforms.functional import normalize

from sedd_ops.base.errors import SeddError
from sedd_ops.base.progress import progress_bar
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.reading import read_pixels
from sedd_ops.gap.wording import percent
from sedd_ops.studies.datasets import StudyDataset, cap_sentence, frames_per_dataset
from sedd_ops.studies.figures import maps_png
from sedd_ops.studies.study import Study, metrics_of
from sedd_ops.style.compute import Compute
from sedd_ops.style.engine import choose_device
from sedd_ops.style.trunk import IMAGENET_MEAN, IMAGENET_STD
from sedd_ops.style.views import PAPER_VIEWS
from sedd_ops.style.weights import HUB_REPOSITORY, load_resnet_weights
from sedd_ops.training.sample import stable_sample

LAYERS = ["layer1", "layer2", "layer3", "layer4"]
_BUDGET = 480  # a frame's maps take 0.75 MB


def study_layers(
    datasets: Sequence[StudyDataset],
    weights: str | None,
    compute: Compute,
    seed: int,
    max_frames: int | None,
) -> Study:
    usable = [one.dataset for one in datasets if len(one.dataset.frames) > 1]
    if len(usable) < 2:
        raise SeddError("The layers study compares datasets: add a second one with `sedd add`.")
    cap = frames_per_dataset(max_frames, budget=_BUDGET, datasets=len(usable))
    samples = [_same_moments(dataset, cap) for dataset in usable]
    frames = pl.concat(d.frames.select("drive", "twin", dataset=pl.lit(d.name)) for d in samples)
    rows, places = [], {}
    for layer, maps in _feature_maps(samples, weights, compute).items():
        distances = _distances(maps)
        rows.append({"layer": layer, **neighbour_shares(distances, frames)})
        places[layer] = _lay_out(distances, seed)
    table = pl.DataFrame(rows).with_columns(pl.exclude("layer").cast(pl.Float64))
    sentences = [*describe(table), cap_sentence(cap)]
    picture = maps_png(places, frames["dataset"])
    return Study("layers", table, sentences, metrics_of(table, "layer"), picture)


def neighbour_shares(distances: np.ndarray, frames: pl.DataFrame) -> dict[str, float | None]:
    """How often a frame's nearest neighbour is of its own dataset, and how often its twin.

    Frames of one drive are near copies, so they are no neighbours. Each share counts only the
    frames that have such a neighbour to find.
    """

    def same(column: str) -> np.ndarray:
        codes = frames[column].rank("dense").cast(pl.Float64).to_numpy()  # null equals nothing
        return codes[:, None] == codes

    allowed = ~(same("dataset") & same("drive"))
    nearest = np.where(allowed, distances, np.inf).argmin(axis=1)
    shares = {}
    for name, column in (("same_dataset", "dataset"), ("same_scene", "twin")):
        matches = same(column) & allowed
        hits = matches[np.arange(len(frames)), nearest][matches.any(axis=1)]
        shares[name] = float(hits.mean()) if len(hits) else None
    return shares


def describe(table: pl.DataFrame) -> list[str]:
    first, *_, last = table.to_dicts()
    sentences = []
    for column, what, expected, lack in (
        ("same_dataset", "of its own dataset", -1, "No dataset has two drives"),
        ("same_scene", "its twin", 1, "No two datasets show the same moments"),
    ):
        if first[column] is None:
            sentences.append(f"{lack}, so {column} cannot be measured.")
            continue
        agreement = "as in" if expected * (last[column] - first[column]) > 0 else "unlike in"
        sentences.append(
            f"A frame's nearest neighbour is {what} for {percent(first[column])} of frames in "
            f"{first['layer']} and {percent(last[column])} in {last['layer']}, {agreement} the "
            f"paper, where that share {'rises' if expected > 0 else 'falls'} with depth."
        )
    return sentences


def _same_moments(dataset: Dataset, cap: int) -> Dataset:
    """Frames with twins are drawn by their moment, so that every dataset draws the same ones."""
    rows = dataset.frames.with_columns(name="frame", frame=pl.coalesce("twin", "frame"))
    if rows["twin"].count() >= cap:
        rows = rows.drop_nulls("twin")
    return dataset.with_frames(stable_sample(rows, cap).with_columns(frame="name").drop("name"))


def _feature_maps(
    datasets: Sequence[Dataset], weights: str | None, compute: Compute
) -> dict[str, torch.Tensor]:
    """Each layer's flattened maps, float16 (frames, values), rows as in the datasets."""
    device = choose_device(compute.device)
    network = _backbone(weights).to(device)
    found = []
    with progress_bar("ResNet-18", sum(len(d.frames) for d in datasets)) as advance:
        for dataset in datasets:
            by_frame = {}
            for name, pixels in read_pixels(dataset.source, dataset.frames):
                # One seed for all, so that twins show the same part of their scene.
                crop = torch.from_numpy(PAPER_VIEWS.cut(pixels, 0)).to(device).permute(0, 3, 1, 2)
                maps = network(normalize(crop / 255, IMAGENET_MEAN, IMAGENET_STD))
                by_frame[name] = {layer: maps[layer].flatten().half().cpu() for layer in LAYERS}
                advance(1)
            found += [by_frame[name] for name in dataset.frames["frame"]]
    return {layer: torch.stack([maps.pop(layer) for maps in found]) for layer in LAYERS}


def _backbone(weights: str | None) -> torch.nn.Module:
    network = resnet18().eval().requires_grad_(False)
    try:
        network.load_state_dict(load_resnet_weights(weights))
    except RuntimeError as error:
        raise SeddError(
            f"The layers study needs the whole of ResNet-18: name the weights of {HUB_REPOSITORY}."
        ) from error
    return create_feature_extractor(network, LAYERS)


def _distances(maps: torch.Tensor) -> np.ndarray:
    # A slice of the values at a time: all of them in double precision would not fit in memory.
    squares = (torch.cdist(part.double(), part.double()) ** 2 for part in maps.split(8192, dim=1))
    return sum(squares, torch.zeros(())).sqrt().fill_diagonal_(0).numpy()


def _lay_out(distances: np.ndarray, seed: int) -> np.ndarray:
    perplexity = min(30, (len(distances) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, metric="precomputed", init="random", random_state=seed)
    with threadpool_limits(1):  # on a busy machine, its threads spin waiting for each other
        return tsne.fit_transform(distances)
