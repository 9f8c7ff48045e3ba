"""A comparison's datasets, embedded under one model, and the rows that follow from them."""

from dataclasses import replace

import numpy as np

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.base.tables import table_fingerprint
from sedd_ops.comparison.inputs import Inputs
from sedd_ops.datasets.dataset import filter_frames
from sedd_ops.datasets.listing import list_frames
from sedd_ops.gap.gate import Verdict, judge
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.score import measure_gap, measure_own_gap
from sedd_ops.reports.inputs import Row
from sedd_ops.scoring.yardstick import Yardstick, embedded_set
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore


class Scored:
    def __init__(self, inputs: Inputs, model: StyleModel, store: FeatureStore) -> None:
        # All are listed first, so that a mistyped location is named before any work is done.
        listings = {name: list_frames(source) for name, source in inputs.sources.items()}
        self.datasets = {
            name: filter_frames(
                name, source, listings[name], store.facts(name, source, listings[name])
            )
            for name, source in inputs.sources.items()
        }
        self.sets = {
            name: embedded_set(dataset, store.embed(dataset, model))
            for name, dataset in self.datasets.items()
        }
        for name in inputs.real:
            self.datasets[name].require_usable()
            is_trained_on = self.sets[name].frames["checksum"].is_in(list(model.trained_on))
            self.sets[name] = self.sets[name].take(np.flatnonzero(~is_trained_on))
        if inputs.frozen:
            self.reference = inputs.frozen.reference
            self.reference_version = inputs.frozen.reference_version
        else:
            real = [self.sets[name] for name in inputs.real]
            self.reference = Reference(real, model.bandwidth)
            footage = [table_fingerprint(part.frames.select("checksum")) for part in real]
            self.reference_version = fingerprint(model.id, footage)[:12]
        for name in self.sets.keys() - set(inputs.real):
            self.sets[name] = Yardstick(model, "", self.reference, "").leave_out_known(
                self.sets[name]
            )

    def verdict(self, name: str, rule: GateRule, baseline: str | None) -> Verdict | None:
        if (baseline is None and rule.max is None) or self.datasets[name].table.is_empty():
            return None
        return judge(
            self.sets[name], self.reference, rule, self.sets[baseline] if baseline else None
        )

    def row(self, name: str, role: str, verdict: Verdict | None = None) -> Row:
        """A set that cannot be scored is an error, unless the gate has already failed it."""
        dataset = self.datasets[name]
        account, read = dataset.account, len(dataset.table)
        sampling = f"A seeded sample of {read:,} frames was read; max_frames sets its size."
        row = Row(
            name,
            role,
            notes=(sampling,) if account.sampled else (),
            account=account.as_dict(),
            verdict=verdict.as_dict() if verdict else None,
        )
        try:
            dataset.require_usable()
            if role == "reference":
                return replace(row, gap=measure_own_gap(name, self.reference))
            return replace(row, gap=measure_gap(self.sets[name], self.reference))
        except SeddError as error:
            if role != "reference" and not (verdict and verdict.outcome == "fail"):
                raise
            row = replace(row, notes=(str(error), *row.notes))
            return replace(row, status="unscored" if role == "reference" else "failed")
