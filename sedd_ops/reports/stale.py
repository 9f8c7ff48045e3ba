"""Taking down a comparison's earlier reports, so that an error leaves no old "pass" behind."""

import json
from contextlib import suppress
from pathlib import Path

from sedd_ops.base.names import slug


def withdraw_reports(out: str | Path | None, summary: str | Path | None) -> None:
    """Only files that SEDD recognisably wrote are deleted."""
    for written in filter(None, (summary, out and Path(out, "summary.md"))):
        path = Path(written).expanduser()
        if path.is_file() and path.read_bytes().startswith(b"## SEDD"):
            path.unlink()
    if not out:
        return
    folder = Path(out).expanduser()
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        benchmark = json.loads((folder / "benchmark.json").read_bytes())
        stems = [f"datasets/{slug(row['name'])}" for row in benchmark["datasets"]]
        names = [f"{stem}.{suffix}" for stem in stems for suffix in ("html", "parquet", "json")]
        # The list goes last, so that a withdrawal that is cut short can be finished.
        names += ["index.html", "embeddings.parquet", "benchmark.parquet", "benchmark.json"]
        for name in names:
            (folder / name).unlink(missing_ok=True)
