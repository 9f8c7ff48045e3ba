"""Results in the terminal. Nothing here reads a user's text as markup."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from sedd_ops.gap.wording import figure, span

if TYPE_CHECKING:
    from sedd_ops.gap.score import Gap
    from sedd_ops.scoring.results import Results

_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}


def show(*lines: str, style: str | None = None) -> None:
    for line in lines:
        _console().print(line, style=style, soft_wrap=True)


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
        table.add_row(*row)
    _console().print(table)


def show_results(results: "Results") -> None:
    rows = sorted(
        (*results.context, *results.rows),
        key=lambda row: (row.role != "reference", row.gap is None, row.gap and row.gap.sedd1),
    )
    peers = list(next(iter(results.peers.values()), {}))
    cells = [
        [row.name, row.role, *_scores(row.gap, row.status)]
        + [cell(results.peers.get(row.name, {}).get(peer)) for peer in peers]
        for row in rows
    ]
    if results.floor:
        cells.insert(0, ["real against real", "floor", *_scores(results.floor, "")])
    header = ["Dataset", "Role", "Frames", "SEDD1", "95% interval", "SEDD2", *map(str.upper, peers)]
    show_table(header, cells, text_columns=2)
    model, reference = results.model_version, results.provenance.reference_version
    show("", f"Lower is closer to real. Model {model}, reference {reference}.")
    names_by_note: dict[str, list[str]] = {}
    for row in rows:
        for note in (*row.all_notes, *_left_out(row.account)):
            names_by_note.setdefault(note.removeprefix(f"{row.name}: "), []).append(row.name)
    show(*(f"{', '.join(names)}: {note}" for note, names in names_by_note.items()), style="dim")
    for screening in results.screenings:
        show(*screening.sentences)
    for row in rows:
        if row.verdict:
            show_verdict(row.verdict)
    if results.report:
        show(f"Report: {results.report}")


def show_verdict(verdict: Mapping[str, Any]) -> None:
    show(verdict["reason"], style=_COLOURS[verdict["outcome"]])
    show(*verdict["notes"])
    for kind in ("drives", "frames") if verdict["outcome"] != "pass" else ():
        if worst := verdict.get(f"worst_{kind}"):
            show(f"Worst {kind}: {', '.join(offender['name'] for offender in worst)}")


def cell(value: object) -> str:
    return figure(value) if isinstance(value, float) else "" if value is None else str(value)


def _scores(gap: "Gap | None", status: str) -> list[str]:
    if gap is None:
        return ["", status, "", ""]
    return [f"{gap.frames:,}", figure(gap.sedd1), span(gap.sedd1_interval), figure(gap.sedd2)]


def _left_out(account: Mapping[str, Any] | None) -> list[str]:
    excluded = account["excluded"] if account and account["kept"] else {}
    counts = [f"{n:,} {reason.replace('_', ' ')}" for reason, n in excluded.items() if n]
    return [f"Left out: {', '.join(counts)}."] if counts else []


def _console() -> Console:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200  # a log has no edge at which to fold a name
    return console
