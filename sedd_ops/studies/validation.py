"""`sedd validate`: can the gap be trusted on cameras and renderers that the model never saw?"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.gap.sets import FEWEST_FRAMES
from sedd_ops.scoring.yardstick import Yardstick, is_trained_on
from sedd_ops.studies.changes import Blends, find_blends
from sedd_ops.studies.checks import (
    Check,
    coverage_figures,
    hold_against_targets,
    model_figures,
    order_figures,
    training_figures,
)
from sedd_ops.studies.datasets import HELD_OUT, StudyDataset, halve, with_role
from sedd_ops.studies.evidence import (
    CHANGED_FRAMES,
    HALVES,
    OWN_DRIVES,
    PEER_GAPS,
    Evidence,
    gather_evidence,
)
from sedd_ops.studies.figures import dots_png
from sedd_ops.studies.peers import Features, Inception, fid, has_peers, kid
from sedd_ops.studies.retraining import fitted_yardstick, retrain
from sedd_ops.studies.study import parquet_bytes
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.sample import capped
from sedd_ops.training.starter import STARTER_SOURCES
from sedd_ops.training.starter.model import starter_for

log = logging.getLogger(__name__)

SCORED_FRAMES = 60  # per dataset. FID sees the same frames, and takes most of the time.
HALVINGS = 4
PAPER_UPDATES = 52  # as many as the paper made
PAPER_FRAMES = 24  # per dataset, all of which pass through the trunk in every update
_WITH_RENDERS, _WITH_NEURAL = "default, with renders", "default, with neural renders"


@dataclass(frozen=True)
class Validation:
    checks: list[Check]
    evidence: Evidence
    notes: list[str]

    @property
    def metrics(self) -> dict[str, float]:
        return {f"{c.recipe}.{c.name}": c.value for c in self.checks if c.value is not None}

    @property
    def files(self) -> dict[str, bytes]:
        tables = {f"{name}.parquet": parquet_bytes(t) for name, t in vars(self.evidence).items()}
        return tables | {"validation.png": self._picture()}

    def as_dict(self) -> dict[str, Any]:
        recipes = self.evidence.gaps["recipe"].unique(maintain_order=True)
        return {
            "checks": [asdict(check) for check in self.checks],
            "evidence": {recipe: self.evidence.of_recipe(recipe).as_dict() for recipe in recipes},
            "notes": self.notes,
        }

    def _picture(self) -> bytes:
        recipe = "default" if "default" in self.evidence.gaps["recipe"] else "current"
        found = self.evidence.of_recipe(recipe)
        gaps = found.gaps.select("origin", label="reference", value="sedd1")
        changes = found.changed.filter(pl.col("kind").is_in(["codec", "size", "blur", "damage"]))
        left = changes.select(
            origin=pl.lit("synthetic"), label="change", value=pl.col("after") / pl.col("before")
        )
        return dots_png({"SEDD1 against each reference": gaps, "Gap left by a change": left})


@dataclass(frozen=True)
class _Turn:
    """One camera as the reference."""

    camera: StudyDataset
    reference: Dataset  # half of its drives
    scored: list[StudyDataset]  # its other drives, and the datasets of every other family


def validate(
    datasets: Sequence[StudyDataset],
    *,
    model: StyleModel,
    recipe: Recipe,
    store: FeatureStore,
    with_paper: bool = True,
) -> Validation:
    """Test the starter with each camera as the reference, and `model` on its own reference."""
    whole, notes = _usable(datasets)
    if not with_role(whole, "reference"):
        raise SeddError("Validation needs real footage to measure to: add a reference dataset.")
    blends = find_blends(whole, CHANGED_FRAMES)
    known = _starter_families(whole)
    if known:
        notes.append(f"The starter was trained on these, which order leaves out: {_names(known)}.")

    parts: list[tuple[list[Check], Evidence]] = []
    try:
        starter = starter_for(store.featurizer)
    except SeddError:
        notes.append("The starter is not tested: it needs other trunk weights than these.")
    else:
        parts.append(_test_starter(starter, whole, known, blends, recipe.seed, store))
        if not has_peers():
            notes.append('FID and KID are shown beside it after pip install ".[peers]".')
    notes.append(
        "default is the starter, fitted to each camera that it has not seen; current is this "
        "workspace's model on its own reference."
    )
    trained = {str(one.family) for one in whole if is_trained_on(one.dataset.frames, model).any()}
    if model.recipe == "default" and recipe.start == "starter":
        trained |= known
    yardstick = Yardstick.from_datasets(
        model, [one.dataset for one in with_role(whole, "reference")], store
    )
    parts.append(_test_model("current", yardstick, store, whole, trained, blends))
    if with_paper and with_role(whole, "training"):
        parts.append(_test_paper(whole, blends, recipe.seed, store))
        notes.append(
            f"The paper's recipe made {PAPER_UPDATES} updates on at most {PAPER_FRAMES} frames of "
            "each reference and training dataset. Compare it with current."
        )
    elif with_paper:
        notes.append("The paper's recipe is left out: it needs a dataset with the role training.")
    checks = [check for its_checks, _ in parts for check in its_checks]
    return Validation(checks, Evidence.join(evidence for _, evidence in parts), notes)


def _usable(datasets: Sequence[StudyDataset]) -> tuple[list[StudyDataset], list[str]]:
    """The datasets that can take part, and why the others cannot."""
    usable, notes = [], []
    for one in sorted(datasets, key=lambda one: one.name):
        if one.origin is None:
            notes.append(f"{one.name} is left out: state its origin, real or synthetic.")
        elif len(one.dataset.frames) < FEWEST_FRAMES:
            notes.append(f"{one.name} is left out: it has fewer than {FEWEST_FRAMES} frames.")
        else:
            usable.append(one)
    return usable, notes


def _starter_families(datasets: Sequence[StudyDataset]) -> set[str]:
    sources = pl.read_csv(STARTER_SOURCES, columns=["dataset", "family"])
    names = {*sources["dataset"], *sources["family"]}
    return {str(one.family) for one in datasets if str(one.family).lower() in names}


def _names(families: set[str]) -> str:
    return ", ".join(sorted(families))


def _samples(datasets: Sequence[StudyDataset]) -> list[StudyDataset]:
    """An enhanced dataset is neither real nor rendered, and takes part only in blends."""
    scored = [one for one in datasets if one.origin != "enhanced"]
    return [replace(one, dataset=capped(one.dataset, SCORED_FRAMES)) for one in scored]


def _test_model(
    name: str,
    yardstick: Yardstick,
    store: FeatureStore,
    datasets: Sequence[StudyDataset],
    trained_families: set[str],
    blends: Sequence[Blends],
) -> tuple[list[Check], Evidence]:
    """The checks that the workspace's own reference allows."""
    log.info("Testing the %s model", name)
    fleets = {one.family for one in with_role(datasets, "reference")}
    scored = [one for one in _samples(datasets) if one.is_rendered or one.family not in fleets]
    evidence = gather_evidence(
        yardstick, store, scored, recipe=name, trained_families=trained_families, blends=blends
    )
    return hold_against_targets(name, model_figures(evidence)), evidence


def _test_paper(
    datasets: Sequence[StudyDataset], blends: Sequence[Blends], seed: int, store: FeatureStore
) -> tuple[list[Check], Evidence]:
    log.info("Training the paper's recipe; --no-paper skips it")
    real, renders = with_role(datasets, "reference"), with_role(datasets, "training")
    with retrain(
        [capped(one.split("train"), PAPER_FRAMES) for one in real],
        [capped(one.split("train"), PAPER_FRAMES) for one in renders],
        measured_to=[capped(one.split("train", *HELD_OUT), 2 * SCORED_FRAMES) for one in real],
        # With so few frames, an epoch is one update.
        recipe=Recipe(recipe="paper", seed=seed, epochs=PAPER_UPDATES),
        store=store,
    ) as paper:
        trained = {str(one.family) for one in renders}
        return _test_model("paper", paper.yardstick, paper.store, datasets, trained, blends)


def _test_starter(
    starter: StyleModel,
    datasets: Sequence[StudyDataset],
    known: set[str],
    blends: Sequence[Blends],
    seed: int,
    store: FeatureStore,
) -> tuple[list[Check], Evidence]:
    """What a user with each of these cameras would get from the default recipe."""
    samples = _samples(datasets)
    turns = [_turn(one, samples) for one in samples if one.origin == "real"]
    turns = [turn for turn in turns if turn.camera.family not in known]
    parts = []
    for number, turn in enumerate(turns, 1):
        log.info("Reference %d of %d: %s", number, len(turns), turn.camera.name)
        yardstick = fitted_yardstick(starter, [turn.reference], store)
        found = gather_evidence(
            yardstick, store, turn.scored, recipe="default", trained_families=known, blends=blends
        )
        parts.append(replace(found, halves=_halves(starter, turn.camera.dataset, store)))
    parts += _with_training(turns, samples, known, Recipe(seed=seed), store)
    evidence = Evidence.join(parts)
    fitted, with_renders, with_neural = (
        evidence.of_recipe(name) for name in ("default", _WITH_RENDERS, _WITH_NEURAL)
    )
    figures = (
        order_figures(fitted.gaps, "sedd1")
        | model_figures(fitted)
        | training_figures(fitted.gaps, with_renders.gaps, with_neural.gaps)
        | coverage_figures(evidence.halves)
    )
    checks = hold_against_targets("default", figures)
    if has_peers() and turns:
        evidence = replace(evidence, peers=_peer_gaps(turns, samples, known, store))
        for measure in ("fid", "kid"):
            checks += hold_against_targets(measure, order_figures(evidence.peers, measure))
    return checks, evidence


def _turn(camera: StudyDataset, datasets: Sequence[StudyDataset]) -> _Turn:
    others = [one for one in datasets if one.is_rendered or one.family != camera.family]
    halves = halve(camera.dataset, seed=0)
    if halves is None:
        return _Turn(camera, camera.dataset, others)
    own = replace(camera, dataset=halves[1], origin=OWN_DRIVES)
    return _Turn(camera, halves[0], [own, *others])


def _halves(starter: StyleModel, camera: Dataset, store: FeatureStore) -> pl.DataFrame:
    """A camera's gap to its own other drives, which the fit has not seen, beside its floor."""
    rows = []
    for seed in range(HALVINGS):
        if halves := halve(camera, seed):
            first, second = halves
            references = {"half": first}
            if len(first.frames) >= 10:
                references["ten frames"] = capped(first, 10)
            for size, reference in references.items():
                yardstick = fitted_yardstick(starter, [reference], store)
                gap = yardstick.gap(yardstick.embed(second, store))
                floor = yardstick.reference.floor
                floor_high = floor.sedd1_interval[1] if floor else None
                rows.append((camera.name, size, gap.sedd1, gap.sedd1_interval[0], floor_high))
    # A camera with few drives has few ways to be halved, and each counts once.
    return pl.DataFrame(rows, HALVES, orient="row").unique(maintain_order=True)


def _with_training(
    turns: Sequence[_Turn],
    datasets: Sequence[StudyDataset],
    known: set[str],
    recipe: Recipe,
    store: FeatureStore,
) -> Iterator[Evidence]:
    """Each camera again with one `training` dataset: the renderers take turns at being it."""

    def trained(
        turn: _Turn, training: Dataset, scored: list[StudyDataset], label: str, families: set[str]
    ) -> Evidence:
        log.info("Training on %s against %s", turn.camera.name, training.name)
        real = [turn.reference]
        with retrain(real, [training], measured_to=real, recipe=recipe, store=store) as found:
            return gather_evidence(
                found.yardstick,
                found.store,
                scored,
                recipe=label,
                trained_families=families,
                with_changes=False,
            )

    unseen = [one for one in datasets if one.family not in known]
    renders = [one for one in unseen if one.origin == "synthetic"]
    if len({one.family for one in renders}) > 1:
        for turn, one in zip(turns, cycle(renders), strict=False):
            families = known | {str(one.family)}
            yield trained(turn, one.dataset, turn.scored, _WITH_RENDERS, families)
    clips = [(one, halve(one.dataset, seed=0)) for one in unseen if one.origin == "neural"]
    divided = [(halves[0], replace(one, dataset=halves[1])) for one, halves in clips if halves]
    for turn, (earlier, later) in zip(turns, cycle(divided), strict=False):
        cameras = [one for one in turn.scored if one.origin == "real" and one.family not in known]
        yield trained(turn, earlier, [later, *cameras], _WITH_NEURAL, known)


def _peer_gaps(
    turns: Sequence[_Turn], datasets: Sequence[StudyDataset], known: set[str], store: FeatureStore
) -> pl.DataFrame:
    """FID and KID of the very frames and pairs that SEDD is judged on."""
    inception = Inception(store.compute)
    features = {}
    for one in datasets:
        if one.family not in known:
            log.info("Inception: %s", one.name)
            features[one.name] = dict(inception.features(one.dataset))

    def features_of(part: Dataset) -> Features:
        return Features.of(np.array([features[part.name][name] for name in part.frames["frame"]]))

    rows = []
    for turn in turns:
        real = features_of(turn.reference)
        for one in turn.scored:
            if one.name in features:
                other = features_of(one.dataset)
                labels = ("peers", turn.camera.name, one.name, False, one.origin)
                rows.append((*labels, fid(real, other), kid(real, other)))
    return pl.DataFrame(rows, PEER_GAPS, orient="row")
