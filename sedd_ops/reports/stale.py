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
        pages = [f"datasets/{slug(row['name'])}" for row in benchmark["datasets"]]
        for stem in (*pages, "benchmark"):
            for suffix in ("html", "parquet", "json"):
                name = (
                    "index.html" if (stem, suffix) == ("benchmark", "html") else f"{stem}.{suffix}"
                )
                (folder / name).unlink(missing_ok=True)
