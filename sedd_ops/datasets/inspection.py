"""What a location holds, and what would be left out of it. No model is involved."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from sedd_ops.base.options import checked
from sedd_ops.base.parallel import map_ahead, usable_cores
from sedd_ops.base.progress import progress_bar
from sedd_ops.datasets.account import Account
from sedd_ops.datasets.columns import FACT_COLUMNS, schema_of
from sedd_ops.datasets.dataset import Dataset, filter_frames
from sedd_ops.datasets.facts import decode_frame, payload_checksum
from sedd_ops.datasets.listing import list_frames
from sedd_ops.datasets.reading import Payload, read_frames
from sedd_ops.datasets.source import Source


def inspect(location: str | Path | Sequence[str | Path], **options: Any) -> Account:
    """Says which frames of a location would be scored, which are left out, and why.

    `options` are a dataset's settings, such as `cameras` or `night`. If the frames could not be
    scored at all, the last of the account's notes says why.
    """
    dataset = read_dataset("", checked(Source, {**options, "location": location}, "inspect"))
    account, problem = dataset.account, dataset.problem()
    if problem:
        return replace(account, notes=(*account.notes, f"It cannot be scored: {problem}"))
    return account


def read_dataset(name: str, source: Source) -> Dataset:
    """Lists and decodes every frame, without the cache of features."""
    listing, threads = list_frames(source), usable_cores()
    payloads = read_frames(source, listing.frames)
    rows = []
    with progress_bar("Reading", len(listing.frames)) as advance:
        for row in map_ahead(_facts_row, payloads, threads=threads, ahead=4 * threads):
            rows.append(row)
            advance(1)
    facts = pl.DataFrame(rows, schema_of(FACT_COLUMNS), orient="row")
    return filter_frames(name, source, listing, facts)


def _facts_row(payload: Payload) -> tuple[object, ...]:
    facts, _ = decode_frame(payload)
    facts |= {"frame": payload.frame, "checksum": payload_checksum(payload)}
    return tuple(facts.get(column) for column in FACT_COLUMNS)
