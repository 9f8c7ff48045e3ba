"""The checks `usable` and `gate`: a true mark per dataset, read from what the stages stored."""

import warnings
from collections.abc import Iterator

import dagster as dg

# Without its target, an evaluation shows as "Missing", and Dagster exports no way to name one.
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as Target,
)

from pipelines.resources import WorkspaceResource
from sedd_ops.workspace.records import DatasetFolder, Stage
from sedd_ops.workspace.state import WorkspaceState

CHECKED = dg.AssetKey(Stage.GAP_REPORT.asset)
DESCRIPTIONS = {
    "usable": "The dataset could be read and has enough frames.",
    "gate": "The candidate passes the rule under [gate] in sedd.toml.",
}
MOST_NAMED = 10


def dataset_checks(partitions: dg.PartitionsDefinition) -> dg.AssetChecksDefinition:
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        specs = [
            dg.AssetCheckSpec(name, asset=CHECKED, description=text, partitions_def=partitions)
            for name, text in DESCRIPTIONS.items()
        ]

    @dg.multi_asset_check(specs=specs, can_subset=True)
    def gap_report_checks(
        context: dg.AssetCheckExecutionContext, workspace: WorkspaceResource
    ) -> Iterator[dg.AssetCheckResult]:
        state, step = workspace.read(), context.op_execution_context
        has_keys = step.has_partition_key or step.has_partition_key_range
        names = set(step.partition_keys if has_keys else state.datasets)
        found = [
            evaluation
            for folder in state.listed
            if folder.name in names
            for evaluation in evaluations(context.instance, folder)
        ]
        selected = {key.name for key in context.selected_asset_check_keys}
        for evaluation in (*found, *summaries(context.instance, state)):
            if evaluation.check_name in selected:
                step.log_event(evaluation)  # type: ignore[arg-type]
        yield from ()

    return gap_report_checks


def evaluations(
    instance: dg.DagsterInstance, folder: DatasetFolder
) -> Iterator[dg.AssetCheckEvaluation]:
    """A dataset that the gate does not judge, such as a reference, gets no mark from it."""
    record, target = folder.record, _target(instance, folder.name)
    kept = record.account.kept if record.account else 0
    yield dg.AssetCheckEvaluation(
        CHECKED,
        "usable",
        passed=not record.failure,
        description=record.failure or f"{kept:,} frames are usable.",
        target_materialization_data=target,
        partition=folder.name,
    )
    verdict = record.row.verdict if record.row else None
    if verdict:
        is_undecided = verdict.outcome == "inconclusive"
        yield dg.AssetCheckEvaluation(
            CHECKED,
            "gate",
            passed=verdict.outcome == "pass",
            metadata={"verdict": verdict.outcome},
            severity=dg.AssetCheckSeverity.WARN if is_undecided else dg.AssetCheckSeverity.ERROR,
            description=verdict.reason,
            # Under Partitions, Dagster paints a warning as a failure, unless it has no target.
            target_materialization_data=None if is_undecided else target,
            partition=folder.name,
        )


def summaries(
    instance: dg.DagsterInstance, state: WorkspaceState
) -> Iterator[dg.AssetCheckEvaluation]:
    """Dagster heads a check with its latest evaluation, so the last speaks for every dataset."""
    records = [folder.record for folder in state.listed]
    outcomes = {
        "usable": {record.name: "fail" if record.failure else "pass" for record in records},
        "gate": {r.name: r.row.verdict.outcome for r in records if r.row and r.row.verdict},
    }
    for check, by_name in outcomes.items():
        if not by_name:
            continue
        named = {
            outcome: [name for name, own in by_name.items() if own == outcome]
            for outcome in ("pass", "fail", "inconclusive")
        }
        passes = len(named.pop("pass"))
        yield dg.AssetCheckEvaluation(
            CHECKED,
            check,
            passed=passes == len(by_name),
            metadata={key: ", ".join(names[-MOST_NAMED:]) for key, names in named.items() if names},
            severity=dg.AssetCheckSeverity.ERROR if named["fail"] else dg.AssetCheckSeverity.WARN,
            description=f"{passes} of {len(by_name)} datasets pass.",
            target_materialization_data=_target(instance, None),
        )


def latest_materialization(
    instance: dg.DagsterInstance, stage: Stage, partition: str | None
) -> dg.EventLogRecord | None:
    partitions = [partition] if partition else None
    wanted = dg.AssetRecordsFilter(dg.AssetKey(stage.asset), asset_partitions=partitions)
    return next(iter(instance.fetch_materializations(wanted, limit=1).records), None)


def _target(instance: dg.DagsterInstance, partition: str | None) -> Target | None:
    record = latest_materialization(instance, Stage.GAP_REPORT, partition)
    if record is None:
        return None
    return Target(storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp)
