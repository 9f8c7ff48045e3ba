"""The asset graph. Each asset is one stage of `sedd_ops.workspace`, and what the UI shows of it."""

import warnings
from collections.abc import Callable
from typing import Any

import dagster as dg

from pipelines import metadata
from pipelines.partitions import DATASETS, datasets_of, is_full_refresh
from pipelines.resources import WorkspaceSession
from sedd_ops.workspace import ingest, modelling, publishing, scoring


def dataset_asset(
    group: str, after: list[dg.AssetsDefinition], **columns: str
) -> Callable[..., Any]:
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        return dg.asset(
            deps=after,
            group_name=group,
            partitions_def=DATASETS,
            backfill_policy=dg.BackfillPolicy.single_run(),
            metadata=metadata.columns(**columns),
        )


@dataset_asset(
    "ingest",
    [],
    frame="string: the path within the dataset",
    drive="string: the recording or route",
    index="int: the place within the drive",
    camera="string: where the layout names one",
    condition="string: weather or time of day, where known",
    stamp="string: changes whenever the file may have",
)
def raw_frames(context: dg.AssetExecutionContext, workspace: WorkspaceSession) -> None:
    """One row per colour frame that the dataset's layout holds. No image is opened."""
    for name in datasets_of(context, workspace):
        record = ingest.list_dataset(workspace, name)
        context.add_asset_metadata(metadata.of_listing(record), partition_key=name)


@dataset_asset(
    "ingest",
    [raw_frames],
    checksum="string: of the file's bytes",
    codec="string: judged by the bytes",
    night="float: how much the pixels look like night, 0 to 1",
    error="string: why the file is unreadable",
    grams="float16[crops, 2080]: the Gram vectors, kept in the cache",
)
def frame_features(context: dg.AssetExecutionContext, workspace: WorkspaceSession) -> None:
    """One row per frame, from its one reading: checksum, lighting, thumbnail and Gram vectors."""
    for name in datasets_of(context, workspace):
        before = workspace.decoded_frames
        record = ingest.extract_features(workspace, name)
        decoded = workspace.decoded_frames - before
        context.add_asset_metadata(metadata.of_features(record, decoded), partition_key=name)


@dataset_asset(
    "ingest",
    [frame_features],
    frame="string: the path within the dataset",
    excluded="string: night, duplicate or unreadable; null for a kept frame",
    split="string: train, val or test",
)
def day_frames(context: dg.AssetExecutionContext, workspace: WorkspaceSession) -> None:
    """One row per frame: kept or left out with the reason, and its split."""
    for name in datasets_of(context, workspace):
        record = ingest.sift_frames(workspace, name)
        context.add_asset_metadata(metadata.of_frames(record), partition_key=name)


@dg.asset(deps=[day_frames], group_name="model", kinds={"pytorch", "mlflow"})
def style_model(context: dg.AssetExecutionContext, workspace: WorkspaceSession) -> None:
    """The current model version in MLflow. Only a full refresh with changed inputs trains."""
    model = modelling.ensure_model(workspace, may_train=is_full_refresh(context, workspace))
    context.add_asset_metadata(metadata.of_model(workspace, model))


@dataset_asset(
    "scores",
    [day_frames, style_model],
    **{name: f"{kind}: {text}" for name, (kind, text) in scoring.EMBEDDING_COLUMNS.items()},
)
def embeddings(context: dg.AssetExecutionContext, workspace: WorkspaceSession) -> None:
    """One row per kept frame: its 64-value style embedding under the current model, as Parquet."""
    model = modelling.ensure_model(workspace, may_train=False)
    for name in datasets_of(context, workspace):
        scoring.embed_dataset(workspace, name)
        shown = metadata.of_frames(workspace.folder(name).record) | {
            "model_version": model.version,
            "file": dg.MetadataValue.path(workspace.output.address(publishing.EMBEDDINGS_FILE)),
        }
        context.add_asset_metadata(shown, partition_key=name)
    publishing.publish_embeddings(workspace)


@dataset_asset(
    "scores",
    [embeddings],
    sedd1="float: the distance between mean embeddings",
    sedd2="float: the unbiased squared MMD",
    sedd1_interval="float[2]: 95%, from the drives",
    status="string: scored, failed, unscored or expired",
)
def gap_report(context: dg.AssetExecutionContext, workspace: WorkspaceSession) -> None:
    """The dataset's gap to the reference, and the page that explains it."""
    modelling.ensure_model(workspace, may_train=False)
    for name in datasets_of(context, workspace):
        row = publishing.publish_dataset(workspace, name)
        context.add_asset_metadata(metadata.of_row(workspace, row), partition_key=name)


@dg.asset(
    deps=[gap_report],
    group_name="scores",
    metadata=metadata.columns(
        name="string: the dataset",
        role="string: reference, training or candidate",
        frames="int: how many were scored",
        sedd1="float: the headline gap",
        sedd2="float: the finer gap",
    ),
)
def benchmark(context: dg.AssetExecutionContext, workspace: WorkspaceSession) -> None:
    """One row per dataset, all under one model and reference, with the history of scores."""
    modelling.ensure_model(workspace, may_train=False)
    results = publishing.publish_benchmark(workspace)
    context.add_asset_metadata(metadata.of_benchmark(workspace, results))


ASSETS = [raw_frames, frame_features, day_frames, style_model, embeddings, gap_report, benchmark]
