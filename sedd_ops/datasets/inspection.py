"""What a location holds, and what would be left out of it. No model is involved."""

from pathlib import Path
from typing import Any

import polars as pl

from sedd_ops.base.options import checked
from sedd_ops.base.parallel import map_ahead, usable_cores
from sedd_ops.base.progress import progress_bar
from sedd_ops.datasets.account import Account
from sedd_ops.datasets.columns import FACT_COLUMNS, schema_of
from sedd_ops.datasets.dataset import filter_frames
from sedd_ops.datasets.facts import decode_frame, payload_checksum
from sedd_ops.datasets.listing import list_frames
from sedd_ops.datasets.reading import Payload, read_frames
from sedd_ops.datasets.source import Source


def inspect(location: str | Path, **options: Any) -> Account:
    """`options` are the fields of `Source`."""
    source = checked(Source, {**options, "location": str(location)}, "inspect")
    listing, threads = list_frames(source), usable_cores()
    payloads = read_frames(source, listing.frames)
    rows = []
    with progress_bar("Reading", len(listing.frames)) as advance:
        for row in map_ahead(_facts_row, payloads, threads=threads, ahead=4 * threads):
            rows.append(row)
            advance(1)
    facts = pl.DataFrame(rows, schema_of(FACT_COLUMNS), orient="row")
    return filter_frames("", source, listing, facts).account


def _facts_row(payload: Payload) -> tuple[object, ...]:
    facts = {
        "frame": payload.frame,
        "checksum": payload_checksum(payload),
        **decode_frame(payload)[0],
    }
    return tuple(facts.get(column) for column in FACT_COLUMNS)
