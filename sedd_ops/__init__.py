"""Measure how far synthetic driving images are from real footage."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sedd_ops.base.errors import SeddError
    from sedd_ops.comparison import compare, select
    from sedd_ops.datasets.inspection import inspect
    from sedd_ops.datasets.source import Source
    from sedd_ops.scoring.loss import SeddLoss
    from sedd_ops.scoring.metric import SeddMetric
    from sedd_ops.scoring.results import Results
    from sedd_ops.workspace.workspace import Workspace

__all__ = [
    "Results",
    "SeddError",
    "SeddLoss",
    "SeddMetric",
    "Source",
    "Workspace",
    "compare",
    "inspect",
    "select",
]

# Imported on first use, so that `sedd --help` does not wait for torch.
_MODULES = {
    "Results": "scoring.results",
    "SeddError": "base.errors",
    "SeddLoss": "scoring.loss",
    "SeddMetric": "scoring.metric",
    "Source": "datasets.source",
    "Workspace": "workspace.workspace",
    "compare": "comparison",
    "inspect": "datasets.inspection",
    "select": "comparison",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
