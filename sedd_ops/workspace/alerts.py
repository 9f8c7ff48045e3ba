"""Announcing a failed gate, batch or run, once, through Apprise."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import write_atomically
from sedd_ops.base.hashing import fingerprint
from sedd_ops.base.names import printable
from sedd_ops.base.secrets import redact
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.output import INDEX_PAGE, Output, page_of
from sedd_ops.workspace.records import DatasetFolder

log = logging.getLogger(__name__)


MOST_ALERTS, MOST_NAMED = 10, 50


class Failure(NamedTuple):
    folder: DatasetFolder
    title: str
    reason: str

    @property
    def key(self) -> str:
        """A new model fails the same frames again, which is no news."""
        return fingerprint(self.folder.record.frames_key, self.folder.record.problem)


def announce_failures(home: Home, folders: Sequence[DatasetFolder], output: Output) -> None:
    """Announce each failure that is new. One that no endpoint took waits for the next run."""
    news = []
    for folder in folders:
        failure = _failure_of(folder)
        if failure is None:
            folder.update(announced_key=None)
        elif failure.key != folder.record.announced_key:
            news.append(failure)
    # A limit that no longer holds fails every build at once, which is one piece of news.
    groups = [news] if len(news) > MOST_ALERTS else [[failure] for failure in news]
    for group in groups:
        newest = group[-1]
        title, reason, page = newest.title, newest.reason, page_of(newest.folder.name)
        if len(group) > 1:
            title, page = f"{len(group)} datasets have failed", INDEX_PAGE
            reason = (
                f"{', '.join(one.folder.name for one in group[-MOST_NAMED:])}. Newest: {reason}"
            )
        if not _send(home, title, reason, output.link(page)):
            return
        for failure in group:
            failure.folder.update(announced_key=failure.key)


def _failure_of(folder: DatasetFolder) -> Failure | None:
    record, verdict = folder.record, folder.record.row and folder.record.row.verdict
    if verdict and verdict.outcome == "fail":
        return Failure(folder, f"{folder.name} fails the gate", verdict.reason)
    return (
        Failure(folder, f"{folder.name} has no score", record.failure) if record.failure else None
    )


@contextmanager
def announcing(home: Home, link: str | None = None) -> Iterator[None]:
    """Announce whatever stops the block."""
    try:
        yield
    except Exception as error:
        if home.state.exists():
            announce_failed_run(home, str(error) or type(error).__name__, link)
        raise


def announce_failed_run(home: Home, cause: str, link: str | None = None) -> None:
    """Runs that keep failing for one cause are announced once."""
    last, key = home.state / "announced-run", fingerprint(cause)
    with suppress(OSError):  # a full disk may be the very cause
        if last.exists() and last.read_text() == key:
            return
        if _send(home, "a run failed", cause, link or str(home.root)) and _urls(home):
            write_atomically(last, key.encode())


def forget_failed_run(home: Home) -> None:
    (home.state / "announced-run").unlink(missing_ok=True)


def _urls(home: Home) -> list[str]:
    urls = [os.environ.get("SEDD_ALERT_URLS", "")]
    with suppress(SeddError):  # broken settings are among the things to announce
        urls += home.settings().alerts.urls
    return [url for url in urls if url.strip()]


def _send(home: Home, title: str, reason: str, link: str) -> bool:
    """False if there are endpoints and none took it."""
    urls = _urls(home)
    if not urls:
        return True
    import apprise

    # Their messages quote the URLs, which hold secrets.
    for name in ("apprise", "urllib3"):
        logger = logging.getLogger(name)
        logger.propagate, logger.handlers = False, [logging.NullHandler()]
    endpoints = apprise.Apprise(asset=apprise.AppriseAsset(app_id="SEDD", image_url_mask=""))
    if not all([endpoints.add(url) for url in urls]):  # noqa: C419 (each must be added)
        log.warning("An alert URL is not one that Apprise knows: correct it.")
    title, body = f"SEDD: {_inert(title)}", f"{_inert(redact(reason))}\n{link}"
    taken = [
        bool(apprise.Apprise(endpoint).notify(body, title, "failure", body_format="text"))
        for endpoint in endpoints
    ]
    if not all(taken):
        log.warning("%d of %d alert URLs did not take the alert.", taken.count(False), len(taken))
    return any(taken)


def _inert(text: str) -> str:
    """A batch's name must not call everybody in a chat."""
    return printable(text).replace("@", "@\u200b").replace("<!", "<\u200b!")
