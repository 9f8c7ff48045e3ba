"""The three stages that turn a location into a table of usable frames."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.base.secrets import redact
from sedd_ops.base.tables import table_fingerprint
from sedd_ops.datasets.account import OVER_THE_CAP
from sedd_ops.datasets.dataset import filter_frames
from sedd_ops.datasets.listing import Listing, list_frames
from sedd_ops.datasets.storage.locations import LocationMissing
from sedd_ops.gap.sets import FEWEST_FRAMES
from sedd_ops.scoring.versions import footage_key
from sedd_ops.workspace.arrival import BatchFiles
from sedd_ops.workspace.inbox import Inbox
from sedd_ops.workspace.records import DatasetFolder, Stage, TableLost
from sedd_ops.workspace.settings import Role

if TYPE_CHECKING:
    from sedd_ops.style.store import FeatureStore

log = logging.getLogger(__name__)

_SCORED_COLUMNS = ("frame", "checksum", "drive", "index", "camera", "condition", "split")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def cause_of(error: Exception, name: str) -> str:
    """What a dataset's row says of an error. One that is the whole workspace's is raised again."""
    if isinstance(error, TableLost) or (isinstance(error, OSError) and error.errno in _NO_ROOM):
        raise error
    if isinstance(error, SeddError | OSError):
        return redact(str(error))
    log.error("SEDD failed on %s", name, exc_info=error)
    return redact(
        f"SEDD failed on it ({type(error).__name__}: {error}). The fault is SEDD's and not in "
        "the files: please report it, with the traceback from the log."
    )


@contextmanager
def failing_alone(folder: DatasetFolder, stage: Stage) -> Iterator[None]:
    """Record an error as this dataset's, so that it holds up no other."""
    try:
        yield
    except Exception as error:
        if folder.record.error:  # even saying that it has failed has failed
            raise
        folder.update(error=cause_of(error, folder.name), error_stage=stage)


def list_dataset(
    folder: DatasetFolder, *, may_be_half_copied: bool = False, has_shrunk: bool = False
) -> None:
    """The stage `raw_frames`. No other notices that a source's files have changed."""
    try:
        listing = list_frames(folder.source)
    except Exception as error:
        if isinstance(error, LocationMissing) and _may_expire(folder):
            _expire(folder)
        else:
            _fail(folder, cause_of(error, folder.name))
        return
    record = folder.record
    key = fingerprint(
        folder.attempt_key,
        listing.skipped,
        listing.findings.model_dump(mode="json"),
        table_fingerprint(listing.frames),
    )
    is_changed = key != record.listing_key
    earlier = _earlier_listing(folder) if is_changed else None
    has_lost_frames = earlier and _has_only_lost_frames(earlier, listing, has_shrunk)
    if _may_expire(folder) and (has_lost_frames or _holds_no_image(listing)):
        _expire(folder)
        return

    changes: dict[str, object] = {
        "attempt_key": folder.attempt_key,
        "settings_key": folder.settings_key,
        "listing_key": key,
        "layout": listing.layout,
        "skipped": listing.skipped,
        "findings": listing.findings,
        "listed": len(listing.frames),
        "expired": False,
        "error": None,
    }
    if is_changed:
        changes |= {"row": None, "judged_against": frozenset(), "unusable": None}
    if may_be_half_copied and earlier and record.frames_key and _has_grown(earlier, listing):
        changes["half_copies"] = (*record.half_copies, record.frames_key)
    if listing.frames.is_empty():
        nothing = filter_frames(folder.name, folder.source, listing, pl.DataFrame())
        changes |= {"unusable": nothing.problem(), "account": nothing.account}
    if folder.has("listing", key):
        folder.update(**changes)
    else:
        folder.write("listing", key, listing.frames, record.model_copy(update=changes))


def list_batch(folder: DatasetFolder, inbox: Inbox, files: BatchFiles | None) -> None:
    """`raw_frames` for a batch whose files look like this. An unchanged one is not listed again."""
    batch, record = inbox.batch(str(folder.entry)), folder.record
    seen = batch.seen
    has_listing = folder.has("listing", record.listing_key)
    is_stored = has_listing and record.attempt_key == folder.attempt_key and not record.error
    is_unchanged = files.stamp == seen.stamp if files and seen else record.expired and not files
    if not (is_stored and is_unchanged):
        if files and not files.is_complete:
            # The score of its earlier files stands until the new ones are whole.
            log.info("%s is changing: it is scored once it is complete.", folder.name)
            if not is_stored or record.filtered_listing_key != record.listing_key:
                _fail(folder, "Its files are still changing: it is scored once they are complete.")
                inbox.record(batch.model_copy(update={"seen": None}))
            return
        has_shrunk = bool(files and seen and files.is_left_of(seen))
        is_doubtful = bool(seen and not seen.is_marked)
        list_dataset(folder, may_be_half_copied=is_doubtful, has_shrunk=has_shrunk)
    inbox.record(batch.model_copy(update={"seen": files}))


def extract_features(folder: DatasetFolder, store: "FeatureStore") -> None:
    """The stage `frame_features`: read the listed frames that the cache lacks."""
    decoded_before = store.work.decoded
    source = store.cached_only() if folder.record.expired else store
    facts = source.facts(folder.name, folder.source, folder.read_listing())
    record = folder.record.model_copy(update={"decoded": store.work.decoded - decoded_before})
    folder.write("facts", record.listing_key, facts, record)


def filter_and_split(folder: DatasetFolder) -> None:
    """The stage `day_frames`: drop night, duplicates and unreadable files, and settle the split."""
    key = folder.record.listing_key
    facts = folder.read("facts", key)
    dataset = filter_frames(folder.name, folder.source, folder.read_listing(), facts)
    table = dataset.table.with_columns(settled_split(dataset.frames, folder.role))
    dataset = dataset.with_frames(table)
    kept = dataset.frames
    scored = table.select(*_SCORED_COLUMNS, "excluded", pl.selectors.starts_with("attr."))
    trained = kept.filter(split="train").select("frame", "checksum", "drive", "twin")
    record, frames_key = folder.record, table_fingerprint(scored)
    has_new_frames = record.kept_key and record.kept_key != footage_key(kept)
    changes = {
        "filtered_listing_key": key,
        "frames_key": frames_key,
        "frames_at": datetime.now(UTC) if has_new_frames else record.frames_at,
        "half_copies": tuple(earlier for earlier in record.half_copies if earlier != frames_key),
        "kept_key": footage_key(kept),
        "train_key": table_fingerprint(trained),
        "account": dataset.account,
        "splits": dict(kept["split"].value_counts().sort("split").iter_rows()),
        "unusable": dataset.problem(),
    }
    folder.write("frames", key, table, folder.record.model_copy(update=changes))


def settled_split(frames: pl.DataFrame, role: Role) -> pl.Expr:
    """Leave a reference enough frames to measure to, and a training set something to train on."""
    training = frames.filter(split="train")["frame"]
    held_out = len(frames) - len(training)
    if role == "candidate" or (held_out >= FEWEST_FRAMES and len(training) >= FEWEST_FRAMES):
        return pl.col("split")
    spare = len(frames) - FEWEST_FRAMES
    if role == "training" and (held_out < FEWEST_FRAMES or spare < FEWEST_FRAMES):
        training = frames["frame"]
    elif held_out < FEWEST_FRAMES:
        training = training.head(max(spare, 0))
    else:
        training = frames["frame"].head(min(spare, round(0.6 * len(frames))))
    return (
        pl.when(pl.col("frame").is_in(training.implode()))
        .then(pl.lit("train"))
        .otherwise(pl.col("split").replace("train", "test"))
        .alias("split")
    )


def _fail(folder: DatasetFolder, cause: str) -> None:
    folder.update(attempt_key=folder.attempt_key, error=cause, error_stage=Stage.RAW_FRAMES)


def _expire(folder: DatasetFolder) -> None:
    """Keep the frames that were last filtered, and the score of all of them."""
    key = folder.record.filtered_listing_key
    is_kept = folder.has("frames", key) or folder.has("listing", key)
    folder.update(
        attempt_key=folder.attempt_key,
        settings_key=folder.settings_key,
        listing_key=key,
        expired=True,
        error=None if is_kept else "Its files have expired and its tables are lost: remove it.",
        error_stage=Stage.RAW_FRAMES,
    )


def _earlier_listing(folder: DatasetFolder) -> Listing | None:
    """A batch's stored listing, if the same settings made it."""
    record = folder.record
    is_comparable = folder.is_batch and record.settings_key == folder.settings_key
    if is_comparable and folder.has("listing", record.listing_key):
        return folder.read_listing()
    return None


def _has_only_lost_frames(earlier: Listing, now: Listing, has_shrunk: bool) -> bool:
    # A local version ends in the file's ctime, which a chmod or a copied workspace moves.
    identity = ["frame", "size", pl.col("version").str.split(" ").list.first()]
    before, after = (listing.frames.select(identity) for listing in (earlier, now))
    others = after.join(before, on=before.columns, how="anti", nulls_equal=True)
    if others["frame"].is_in(before["frame"].implode()).any():
        return False
    # Others may move up when frames go: those past a cap, or another camera's.
    is_explained = has_shrunk or len(others) <= earlier.skipped.get(OVER_THE_CAP, 0)
    has_lost = _frames_in(now) < _frames_in(earlier) or (has_shrunk and len(others) > 0)
    return has_lost and is_explained


def _has_grown(earlier: Listing, now: Listing) -> bool:
    """Whether a copy went on. It may have written files again, and finished a few cut ones."""
    alike = earlier.frames.join(now.frames, on=["frame", "size"], how="semi")
    expected = len(earlier.frames) * len(now.frames) / max(_frames_in(now), 1)
    return _frames_in(earlier) < _frames_in(now) and len(alike) >= expected / 2


def _frames_in(listing: Listing) -> int:
    return len(listing.frames) + listing.skipped.get(OVER_THE_CAP, 0)


def _may_expire(folder: DatasetFolder) -> bool:
    """Whether its score outlives its files. With other settings, it may be a mistyped location."""
    record = folder.record
    is_same_candidate = folder.role == "candidate" and record.settings_key == folder.settings_key
    has_frames = bool(record.account and record.account.kept)
    return has_frames and (folder.is_batch or is_same_candidate)


def _holds_no_image(listing: Listing) -> bool:
    return listing.frames.is_empty() and listing.skipped.keys() <= {"not_an_image"}
