"""The stages that turn a location into a table of usable frames.

A dataset's trouble is written to its record instead of raised, so that it holds up no other.
"""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import polars.selectors as cs

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.base.secrets import redact
from sedd_ops.base.tables import table_fingerprint
from sedd_ops.datasets.dataset import Dataset, filter_frames
from sedd_ops.datasets.facts import FACTS_VERSION
from sedd_ops.datasets.listing import Listing, list_frames
from sedd_ops.datasets.storage.locations import LocationMissing
from sedd_ops.training.sample import augmented_sample
from sedd_ops.workspace.holdout import settled_split
from sedd_ops.workspace.records import DatasetRecord
from sedd_ops.workspace.session import Session

READ_ATTEMPTS = 3


def list_dataset(session: Session, name: str) -> DatasetRecord:
    """Look at the source's files. No other stage notices that they changed."""
    folder, source = session.folder(name), session.source(name)
    if batch := session.batches.get(name):
        sighting = session.inbox.look(batch.entry)
        if sighting and not sighting.is_complete:
            folder.update(error="Its files are still changing: it is scored once they settle.")
            return folder.record
        folder.update(listed_stamp=sighting.stamp if sighting else None)
    settings_key = _settings_key(session, name)
    may_expire = folder.record.frames_key and (
        batch
        or (session.datasets[name].role, folder.record.settings_key) == ("candidate", settings_key)
    )
    with recording_trouble(session, name):
        try:
            listing = list_frames(source)
        except LocationMissing:
            if not may_expire:
                raise
            listing = None
        if listing is None or (may_expire and _holds_no_image(listing)):
            folder.update(expired=True, error=None, settings_key=settings_key)
            return folder.record
        key = fingerprint(
            settings_key, FACTS_VERSION, listing.skipped, table_fingerprint(listing.frames)
        )
        if key != folder.record.listing_key or folder.read("listing", key) is None:
            folder.write("listing", key, listing.frames, listing_key=key)
        folder.update(
            settings_key=settings_key,
            layout=listing.layout,
            skipped=listing.skipped,
            listed=len(listing.frames),
            expired=False,
            error=None,
        )
    return folder.record


def extract_features(session: Session, name: str) -> DatasetRecord:
    """Read the listed frames that the cache lacks, until the listing holds still."""
    folder = session.folder(name)
    if not folder.record.error and folder.record.settings_key != _settings_key(session, name):
        list_dataset(session, name)
    for _ in range(READ_ATTEMPTS):
        key = folder.record.listing_key
        if folder.record.error or key is None or folder.table_path("facts", key).exists():
            return folder.record
        store, facts = session.store, None
        with recording_trouble(session, name):
            if listing := _stored_listing(session, name):
                _extract_training_copies(session, name, listing)
                facts = store.facts(name, session.source(name), listing)
        trouble = folder.record.error
        if list_dataset(session, name).listing_key != key:
            continue
        if facts is not None:
            folder.write("facts", key, facts)
        elif trouble:
            # The files are as they were, so the sensor has reason to try again.
            folder.update(error=trouble, listed_stamp=None)
    if not folder.table_path("facts", folder.record.listing_key).exists():
        error = "Its files kept changing while they were read: refresh once they are written."
        folder.update(error=folder.record.error or error, listed_stamp=None)
    return folder.record


def sift_frames(session: Session, name: str) -> DatasetRecord:
    """Drop night, duplicates and unreadable files, and settle the split."""
    folder = session.folder(name)
    record = extract_features(session, name)
    is_stored = folder.table_path("frames", record.sifted_listing_key).exists()
    if record.error or (is_stored and record.sifted_listing_key == record.listing_key):
        return record
    listing, facts = _stored_listing(session, name), folder.read("facts", record.listing_key)
    if listing is None or facts is None:
        folder.table_path("facts", record.listing_key).unlink(missing_ok=True)
        if list_dataset(session, name).expired:
            folder.update(error="Its files have expired and its tables are lost: remove it.")
        return sift_frames(session, name)
    dataset = filter_frames(name, session.source(name), listing, facts)
    split = settled_split(dataset.frames, session.datasets[name].role)
    dataset = replace(dataset, table=dataset.table.with_columns(split))
    try:
        dataset.require_usable()
        unusable = None
    except SeddError as error:
        unusable = str(error)
    identity = ["frame", "checksum", "drive"]
    shown = [
        *identity,
        "index",
        "camera",
        "condition",
        "split",
        "excluded",
        cs.starts_with("attr."),
    ]
    kept = dataset.frames
    folder.write(
        "frames",
        str(record.listing_key),
        dataset.table,
        sifted_listing_key=record.listing_key,
        frames_key=table_fingerprint(dataset.table.select(shown)),
        kept_key=table_fingerprint(kept.select(identity)),
        train_key=table_fingerprint(kept.filter(split="train").select(*identity, "twin")),
        account=dataset.account.as_dict(),
        splits=dict(kept["split"].value_counts().sort("split").iter_rows()),
        unusable=unusable,
    )
    return folder.record


def load_dataset(session: Session, name: str) -> Dataset:
    """The sifted frames, also of a dataset that has too few to be used."""
    folder = session.folder(name)
    for _ in range(2):
        record = sift_frames(session, name)
        if record.error:
            break
        if (table := folder.read("frames", record.sifted_listing_key)) is not None:
            return Dataset(name, session.source(name), record.layout, record.skipped, table)
        folder.update(sifted_listing_key=None)
    raise SeddError(named(name, record.error or "its tables cannot be read: check the disk."))


def require_usable(session: Session, name: str) -> DatasetRecord:
    record = sift_frames(session, name)
    if record.problem:
        raise SeddError(named(name, record.problem))
    return record


def named(name: str, message: str) -> str:
    return message if message.startswith(f"{name}:") else f"{name}: {message}"


@contextmanager
def recording_trouble(session: Session, name: str) -> Iterator[None]:
    try:
        yield
    except SeddError as error:
        session.folder(name).update(error=redact(str(error)))
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise  # the workspace's fault, and not this dataset's
        cause = redact(f"{type(error).__name__}: {error}")
        session.folder(name).update(error=f"It could not be read ({cause}): check its files.")


def _holds_no_image(listing: Listing) -> bool:
    return listing.frames.is_empty() and listing.skipped.keys() <= {"not_an_image"}


def _settings_key(session: Session, name: str) -> str:
    return fingerprint(session.datasets[name].model_dump(exclude={"origin", "family"}))


def _stored_listing(session: Session, name: str) -> Listing | None:
    folder = session.folder(name)
    frames = folder.read("listing", folder.record.listing_key)
    return None if frames is None else Listing(folder.record.layout, frames, folder.record.skipped)


def _extract_training_copies(session: Session, name: str, listing: Listing) -> None:
    """Make training's augmented copies during the one read, before the other frames."""
    settings = session.settings
    will_train = session.named("training") and not (settings.model.version or settings.model.frozen)
    is_trained_on = will_train and session.datasets[name].role != "candidate"
    if not is_trained_on or settings.training.recipe != "default":
        return
    from sedd_ops.training.copies import TRAINING_COPIES

    source, role, eligible = session.source(name), session.datasets[name].role, listing.frames
    # Training samples the frames that are kept, so each one dropped makes room for another.
    for _ in range(8):
        training = eligible.filter(settled_split(eligible, role) == "train")
        sample = replace(listing, frames=augmented_sample(training))
        facts = session.store.facts(name, source, sample, TRAINING_COPIES)
        dropped = filter_frames(name, source, sample, facts).table.drop_nulls("excluded")
        if dropped.is_empty():
            return
        eligible = eligible.join(dropped, on="frame", how="anti", maintain_order="left")
