"""What a location holds, and what would be left out of it. No model is involved."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sedd_ops.datasets.account import Account
from sedd_ops.datasets.dataset import FACTS, sift
from sedd_ops.datasets.decoding import UnreadableFrame, decode
from sedd_ops.datasets.listing import list_frames
from sedd_ops.datasets.reading import Payload, read_frames
from sedd_ops.datasets.source import Source
from sedd_ops.datasets.survey import survey
from sedd_ops.hashing import checksum
from sedd_ops.options import checked
from sedd_ops.parallel import map_ahead
from sedd_ops.progress import progress_bar
from sedd_ops.style.compute import Compute


def inspect(location: str | Path, **options: Any) -> Account:
    """`options` are the fields of `Source`."""
    source = checked(Source, {**options, "location": str(location)}, "inspect")
    listing, threads = list_frames(source), Compute().thread_count
    payloads = read_frames(source, listing.frames)
    rows = []
    with progress_bar("Reading", len(listing.frames)) as advance:
        for row in map_ahead(_facts_row, payloads, threads=threads, ahead=4 * threads):
            rows.append(row)
            advance(1)
    return sift("", source, listing, pl.DataFrame(rows, FACTS, orient="row")).account


def payload_checksum(payload: Payload) -> str:
    content = payload.content
    if content is None:
        return checksum(f"unread {payload.error}".encode())
    return checksum(content if isinstance(content, bytes) else content.tobytes())


def examine(payload: Payload) -> tuple[dict[str, object], np.ndarray | None]:
    """The frame's facts with its thumbnail, and its pixels; or its error, and None."""
    if payload.content is None:
        return {"error": payload.error}, None
    try:
        decoded = decode(payload.content)
    except UnreadableFrame as error:
        return {"error": str(error)}, None
    look = survey(decoded.pixels)
    facts = {
        "width": decoded.pixels.shape[1],
        "height": decoded.pixels.shape[0],
        "codec": decoded.codec,
        "night": look.night,
        "blank": look.blank,
        "thumbnail": look.thumbnail,
    }
    return facts, decoded.pixels


def _facts_row(payload: Payload) -> tuple[object, ...]:
    facts = {"frame": payload.frame, "checksum": payload_checksum(payload), **examine(payload)[0]}
    return tuple(facts.get(column) for column in FACTS)
