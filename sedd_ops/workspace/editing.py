"""Changes to `sedd.toml` that keep its comments and never leave it invalid."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import write_atomically
from sedd_ops.base.names import check_name
from sedd_ops.base.options import checked
from sedd_ops.base.secrets import redact
from sedd_ops.datasets.listing import list_frames
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.inbox import Inbox
from sedd_ops.workspace.settings import (
    SETTINGS_FILE,
    SETTINGS_FORMAT,
    DatasetSettings,
    Settings,
    parse_settings,
    read_settings_text,
)


def start_workspace(home: Home) -> None:
    """Write the settings if there are none."""
    if not (home.root / SETTINGS_FILE).exists():
        with _editing(home):
            pass


def add_dataset(home: Home, name: str, location: str, **options: Any) -> int:
    """Check the dataset, write it down, and return the number of frames listed.

    A dataset that is already there keeps each setting that is not given.
    """
    check_name(name)
    if redact(location) != location:
        raise SeddError(
            f"{location} holds credentials, which would be written to {SETTINGS_FILE}: "
            "give them in the environment, as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    given = {"location": location} | {k: v for k, v in options.items() if v is not None}
    for setting in given.keys() & {"location", "attributes"}:
        given[setting] = _portable(home, str(given[setting]))
    settings = home.settings() if (home.root / SETTINGS_FILE).exists() else Settings()
    known = settings.datasets.get(name)
    kept = known.model_dump(exclude_unset=True) if known else {}
    source = home.resolved(checked(DatasetSettings, kept | given, name).source)
    listing = list_frames(source)
    if listing.frames.is_empty():
        raise SeddError(
            f"{name}: no frames found in {location}: `sedd inspect` says what was left out and why."
        )
    source.require_outside(home.root)
    is_elsewhere = known and home.resolve(known.location) != source.location
    if is_elsewhere or name in Inbox(home, settings).batches():
        raise SeddError(
            f"{name} already names another dataset: choose a new name, or `sedd remove` it."
        )
    with _editing(home) as document:
        datasets = document.setdefault("datasets", tomlkit.table(is_super_table=True))
        if name in datasets:
            datasets[name].update(given)
        else:
            datasets[name] = {"location": given["location"], "role": "candidate"} | given
    return len(listing.frames)


def remove_dataset(home: Home, name: str) -> None:
    with _editing(home) as document:
        del document["datasets"][name]


def save_gate(home: Home, changes: Mapping[str, Any]) -> None:
    """Change these keys of the rule, and no others."""
    with _editing(home) as document:
        document.setdefault("gate", tomlkit.table()).update(changes)


@contextmanager
def _editing(home: Home) -> Iterator[tomlkit.TOMLDocument]:
    path = home.root / SETTINGS_FILE
    if path.exists():
        home.settings()
    # Its own lock, so that adding a dataset does not wait for a long refresh.
    with home.locked("settings"):
        text = read_settings_text(home.root) if path.exists() else f"format = {SETTINGS_FORMAT}\n"
        document = tomlkit.parse(text)
        yield document
        text = tomlkit.dumps(document)
        parse_settings(text)
        write_atomically(path.resolve(), text.encode())


def _portable(home: Home, location: str) -> str:
    """Relative when it lies in the workspace, so that both can move together; else absolute."""
    if "://" in location:
        return location
    path = Path(location).expanduser().absolute()
    if ".." in path.parts:
        path = path.resolve()
    return path.relative_to(home.root).as_posix() if path.is_relative_to(home.root) else str(path)
