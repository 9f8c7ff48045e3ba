"""Each dataset's status, since "materialized" only says that a range of them was attempted."""

import warnings
from collections.abc import Callable

import dagster as dg

from pipelines.assets import gap_report
from pipelines.partitions import DATASETS
from pipelines.resources import WorkspaceSession
from sedd_ops.reports.inputs import Row
from sedd_ops.workspace.publishing import current_row

Finding = tuple[bool, str]


def _usable(row: Row) -> Finding:
    if row.status == "failed":
        return False, row.notes[0]
    return True, f"{(row.account or {}).get('kept', 0):,} frames are usable."


def _gate(row: Row) -> Finding:
    if row.verdict is None:
        return True, "The gate judges candidates only, and not its own baseline."
    return row.verdict["outcome"] == "pass", row.verdict["reason"]


def _dataset_check(
    name: str, description: str, examine: Callable[[Row], Finding]
) -> dg.AssetChecksDefinition:
    def check(
        context: dg.AssetCheckExecutionContext, workspace: WorkspaceSession
    ) -> dg.AssetCheckResult:
        keys = context.op_execution_context.partition_keys
        rows = [current_row(workspace, key) for key in keys if key in workspace.datasets]
        findings = {row.name: examine(row) for row in rows}
        if len(keys) == 1 and findings:
            passed, reason = findings[keys[0]]
            return dg.AssetCheckResult(passed=passed, description=reason)
        # A range gives one result with no partition, so each dataset's is reported beside it.
        for key, (passed, reason) in findings.items():
            evaluation = dg.AssetCheckEvaluation(
                gap_report.key, name, passed, description=reason, partition=key
            )
            context.op_execution_context.log_event(evaluation)  # type: ignore[arg-type]
        failed = {key: reason for key, (passed, reason) in findings.items() if not passed}
        return dg.AssetCheckResult(
            passed=not failed,
            description=f"{len(findings) - len(failed)} of {len(findings)} datasets pass.",
            metadata=failed,
        )

    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return dg.asset_check(
            asset=gap_report, name=name, description=description, partitions_def=DATASETS
        )(check)


usable = _dataset_check("usable", "The dataset could be read and has enough frames.", _usable)
gate = _dataset_check("gate", "The candidate passes the rule under [gate] in sedd.toml.", _gate)
