"""The verdicts and scores as Markdown, for a pull request."""

import html
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from sedd_ops.base.names import printable
from sedd_ops.gap.faults import Difference
from sedd_ops.gap.gate import EXIT_CODES, Verdict
from sedd_ops.gap.score import Gap
from sedd_ops.gap.wording import figure, listed, percent, span
from sedd_ops.gap.worst import Offender
from sedd_ops.reports.answers import benchmark_answer
from sedd_ops.scoring.results import Results, Row, ranked

# An underscore inside a word is not emphasis, and names are full of those.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
# Mentions, references, emoji and bare links come alive even when escaped.
_LIVE = re.compile(r"[@#](?=\w)|:(?=[\w/+-])|(?<=www)\.", re.IGNORECASE)


def markdown_summary(results: Results) -> str:
    rows, verdicts = ranked(results.all_rows), results.verdicts
    outcomes = {verdict.outcome for verdict in verdicts}
    title = next((f"SEDD gate: {outcome}" for outcome in EXIT_CODES if outcome in outcomes), "SEDD")
    gravest_first = sorted(verdicts, key=lambda verdict: list(EXIT_CODES).index(verdict.outcome))
    opening = [verdict.reason for verdict in gravest_first]
    scores = [
        [row.name, *(_scores(row.gap) if row.gap else [row.status, "", "", ""])] for row in rows
    ]
    if results.floor:
        scores.append(["Real against real", *_scores(results.floor)])
    said = {note for row in rows for note in row.all_notes}
    blocks = [
        f"## {title}",
        *map(text, opening or [" ".join(benchmark_answer(rows, results.floor))]),
        _table(["Dataset", "SEDD1", "95% interval", "SEDD2", "Frames"], scores),
        *(block for verdict in gravest_first for block in _evidence(verdict, said)),
        *_section("What was left out", [_left_out(rows)]),
        *_section("Notes", [_notes(rows)]),
        text(results.provenance.sentence),
    ]
    return "\n\n".join(blocks) + "\n"


def text(words: str) -> str:
    """Words that Markdown shows as they are, on one line."""
    words = _LIVE.sub("\\g<0>\u200b", printable(" ".join(words.split())))
    words = html.escape(_MARKUP.sub(r"\\\g<0>", words), quote=False)
    # At the start of a line, these would open a list.
    return re.sub(r"^(\d*)([-+.)])(?= |$)", r"\1\\\2", words)


def _section(title: str, blocks: Iterable[str]) -> list[str]:
    blocks = list(filter(None, blocks))
    return [f"### {text(title)}", *blocks] if blocks else []


def _scores(gap: Gap) -> list[str]:
    return [figure(gap.sedd1), span(gap.sedd1_interval), figure(gap.sedd2), f"{gap.frames:,}"]


def _left_out(rows: Sequence[Row]) -> str:
    lines = [
        [row.name, part.words, part.example or "", f"{part.count:,}"]
        for row in rows
        if row.account
        for part in row.account.left_out
    ]
    return _table(["Dataset", "Left out", "For example", "Count"], lines, words=3)


def _notes(rows: Sequence[Row]) -> str:
    """Each note once, with the datasets that it is about unless that is all of them."""
    about = defaultdict(list)
    for row in rows:
        for note in dict.fromkeys([*row.all_notes, *(row.account.notes if row.account else ())]):
            about[note.removeprefix(f"{row.name}: ")].append(row.name)
    lines = (
        note if len(names) == len(rows) else f"{', '.join(names)}: {note}"
        for note, names in about.items()
    )
    return "\n".join(f"- {text(line)}" for line in lines)


def _evidence(verdict: Verdict, said: set[str]) -> list[str]:
    notes = [note for note in verdict.notes if note not in said]
    shown = {difference.frame for difference in verdict.differences}
    if broken := [name for name in verdict.health.broken_frames if name not in shown]:
        notes.append(f"{'Other broken' if shown else 'Broken'} frames: {listed(broken)}.")
    blocks = ["\n".join(f"- {text(note)}" for note in notes), _differences(verdict.differences)]
    if verdict.outcome != "pass":
        blocks += [_worst("drives", verdict.worst_drives), _worst("frames", verdict.worst_frames)]
    return _section(verdict.name, blocks)


def _differences(differences: Sequence[Difference]) -> str:
    rows = [
        [one.frame, one.what, one.where, _optional(percent, one.changed_share)]
        for one in differences
    ]
    return _table(["Frames to look at", "What", "Where", "Area changed"], rows, words=3)


def _worst(kind: str, offenders: Sequence[Offender]) -> str:
    rows = [
        [one.name, figure(one.distance), _optional(partial(figure, signed=True), one.change)]
        for one in offenders
        if one.change != 0
    ]
    return _table([f"Worst {kind}", "Distance from real", "Change"], rows)


def _optional(show: Callable[[float], str], value: float | None) -> str:
    return "" if value is None else show(value)


def _table(heads: list[str], rows: list[list[str]], *, words: int = 1) -> str:
    """The first `words` columns hold words, and the rest figures. No rows give no table."""
    if not rows:
        return ""
    if not any(row[-1] for row in rows):
        heads, rows = heads[:-1], [row[:-1] for row in rows]
    alignments = [":--"] * words + ["--:"] * (len(heads) - words)
    lines = [heads, alignments, *(list(map(text, row)) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
