"""Where a workspace keeps things, and the lock that lets one process at a time change them."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import write_atomically
from sedd_ops.base.hashing import fingerprint, seed_from
from sedd_ops.datasets.source import Source
from sedd_ops.workspace.settings import Settings, parse_settings, read_settings_text

log = logging.getLogger(__name__)

STATE_FORMAT = 1
LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def find(cls, folder: str | Path | None = None) -> "Home":
        """The folder given, or else the one in SEDD_WORKSPACE, or else the current one."""
        return cls(Path(folder or os.environ.get("SEDD_WORKSPACE") or ".").expanduser().resolve())

    @property
    def state(self) -> Path:
        return self.root / ".sedd"

    @property
    def cache(self) -> Path:
        return self.state / "cache"

    @property
    def history(self) -> Path:
        return self.state / "history.parquet"

    @property
    def id(self) -> str:
        """Tells this workspace from others that share a Dagster instance."""
        return fingerprint(self.root)[:8]

    def settings(self) -> Settings:
        return parse_settings(read_settings_text(self.root))

    def resolve(self, location: str) -> str:
        """A relative path in the settings starts at the workspace, wherever that now lies."""
        if "://" in location:
            return location
        return os.path.normpath(self.root / Path(location).expanduser())

    def resolved(self, source: Source) -> Source:
        paths = {"location": source.location, "attributes": source.attributes}
        return source.model_copy(
            update={k: self.resolve(path) for k, path in paths.items() if path}
        )

    def port(self, server: str) -> int:
        """Fixed by the folder, so that links stay good and two workspaces do not collide."""
        return 20_000 + seed_from(server, self.root) % 10_000

    def url(self, server: str) -> str:
        return f"http://{LOOPBACK}:{self.port(server)}"

    @contextmanager
    def locked(self, name: str = "workspace") -> Iterator[None]:
        """The system frees this lock when its holder dies, so a crash blocks nobody."""
        lock = FileLock(self.state / "locks" / f"{name}.lock", thread_local=False)
        try:
            lock.acquire(timeout=2)
        except Timeout:
            log.info("Waiting for another process that is using %s", self.root)
            lock.acquire()
        try:
            self._check_format()
            yield
        finally:
            lock.release()

    def _check_format(self) -> None:
        marker = self.state / "format"
        if not marker.exists():
            write_atomically(marker, str(STATE_FORMAT).encode())
        elif marker.read_text().strip() != str(STATE_FORMAT):
            raise SeddError(f"{self.state} was written by a later SEDD: upgrade SEDD.")
