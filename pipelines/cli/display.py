"""Results in the terminal. Nothing here reads a user's text as markup."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from sedd_ops.base.names import printable
from sedd_ops.gap.wording import figure, span

if TYPE_CHECKING:
    from sedd_ops.datasets.account import Account
    from sedd_ops.gap.gate import Verdict
    from sedd_ops.gap.score import Gap
    from sedd_ops.scoring.results import Results

MOST_ROWS = 30
_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}


def show(*lines: str, style: str | None = None) -> None:
    for line in lines:
        _console().print(printable(line), style=style, soft_wrap=True)


def show_json(values: Mapping[str, Any]) -> None:
    print(json.dumps(values, allow_nan=False))


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1
) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for number, title in enumerate(header):
        table.add_column(
            title, justify="left" if number < text_columns else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(printable, row))
    _console().print(table)


def show_results(results: "Results") -> None:
    """A workspace's long past is left to its page: only the newest rows are shown."""
    real = [row for row in results.all_rows if row.role == "reference"]
    others = [row for row in results.all_rows if row.role != "reference"]
    hidden = max(len(others) - MOST_ROWS, 0) if others and others[0].series else 0
    rows = real + sorted(others[hidden:], key=lambda row: row.gap.sedd1 if row.gap else math.inf)
    parts = list(next((row.gap.parts for row in rows if row.gap and row.gap.parts), {}))
    peers = list(next(iter(results.peers.values()), {}))
    cells = [
        [row.name, row.role, *_scores(row.gap, row.status)]
        + [cell(row.gap and row.gap.parts.get(part)) for part in parts]
        + [cell(results.peers.get(row.name, {}).get(peer)) for peer in peers]
        for row in rows
    ]
    if results.floor:
        cells.insert(0, ["real against real", "floor", *_scores(results.floor, "")])
    header = ["Dataset", "Role", "Frames", "SEDD1", "95% interval", "SEDD2"]
    show_table([*header, *map(str.title, parts), *map(str.upper, peers)], cells, text_columns=2)
    if hidden:
        show(f"The report also has the {hidden:,} older datasets.")
    show("", f"Lower is closer to real. {results.provenance.sentence}")
    names_by_note: dict[str, list[str]] = {}
    for row in rows:
        for note in (*row.all_notes, *_left_out(row.account)):
            names_by_note.setdefault(note.removeprefix(f"{row.name}: "), []).append(row.name)
    show(*(f"{', '.join(names)}: {note}" for note, names in names_by_note.items()), style="dim")
    for screening in results.screenings:
        show(*screening.sentences)


def show_verdict(verdict: "Verdict") -> None:
    show(verdict.reason, style=_COLOURS[verdict.outcome])
    show(*verdict.notes)
    for found in verdict.differences[:3] if verdict.outcome != "pass" else ():
        show(f"{found.frame}: {found.what}, {found.where}")
    for kind, worst in (("drives", verdict.worst_drives), ("frames", verdict.worst_frames)):
        if worst and verdict.outcome != "pass":
            show(f"Worst {kind}: {', '.join(offender.name for offender in worst)}")


def show_failed_gates(verdicts: Sequence["Verdict"]) -> None:
    """The counts, and then the newest that did not pass, with the failures last."""
    outcomes: list[str] = [verdict.outcome for verdict in verdicts]
    show("", "Gate: " + ", ".join(f"{outcomes.count(one)} {one}" for one in _COLOURS) + ".")
    for outcome in ("inconclusive", "fail"):
        found = [verdict for verdict in verdicts if verdict.outcome == outcome]
        if older := [verdict.name for verdict in found[:-MOST_ROWS]]:
            show(f"Earlier, {outcome}: {', '.join(older)}", style=_COLOURS[outcome])
        show(*(verdict.reason for verdict in found[-MOST_ROWS:]), style=_COLOURS[outcome])


def cell(value: object) -> str:
    return figure(value) if isinstance(value, float) else "" if value is None else str(value)


def _scores(gap: "Gap | None", status: str) -> list[str]:
    if gap is None:
        return ["", status, "", ""]
    return [f"{gap.frames:,}", figure(gap.sedd1), span(gap.sedd1_interval), figure(gap.sedd2)]


def _left_out(account: "Account | None") -> list[str]:
    if not (account and account.kept):
        return []
    counts = [f"{entry.count:,} {entry.words}" for entry in account.left_out]
    return [*account.notes, *([f"Left out: {'; '.join(counts)}."] if counts else [])]


def _console() -> Console:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200  # a log has no edge at which to fold a name
    return console
