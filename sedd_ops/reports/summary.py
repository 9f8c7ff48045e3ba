"""The verdicts and scores as Markdown, for a pull request."""

import html
import re
from collections.abc import Iterable, Sequence

from sedd_ops.gap.gate import EXIT_CODES, NAMED, Verdict
from sedd_ops.gap.score import Gap
from sedd_ops.gap.wording import figure, span
from sedd_ops.gap.worst import Offender
from sedd_ops.reports.answers import benchmark_answer
from sedd_ops.scoring.results import Results, ranked

# An underscore inside a word is not emphasis, and names are full of those.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
# Mentions, references, emoji and bare links come alive even when escaped.
_LIVE = re.compile(r"[@#](?=\w)|:(?=[\w/+-])|(?<=www)\.", re.IGNORECASE)


def markdown_summary(results: Results) -> str:
    rows, floor = ranked(results.all_rows), results.floor
    verdicts = {verdict.name: verdict for verdict in results.verdicts}
    outcomes = {verdict.outcome for verdict in verdicts.values()}
    title = next((f"SEDD gate: {outcome}" for outcome in EXIT_CODES if outcome in outcomes), "SEDD")
    opening = [v.reason for v in verdicts.values()] or [" ".join(benchmark_answer(rows, floor))]
    scores = [
        [row.name, *(_scores(row.gap) if row.gap else [row.status, "", "", ""])] for row in rows
    ]
    if floor:
        scores.append(["Real against real", *_scores(floor)])
    notes = "\n".join(f"- {text(f'{row.name}: {note}')}" for row in rows for note in row.all_notes)
    blocks = [
        f"## {title}",
        *map(text, opening),
        _table(["Dataset", "SEDD1", "95% interval", "SEDD2", "Frames"], scores),
        notes,
        *(block for verdict in verdicts.values() for block in _evidence(verdict, notes)),
        text(results.provenance.sentence),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def text(words: str) -> str:
    """Words that Markdown shows as they are, on one line."""
    words = _LIVE.sub("\\g<0>\u200b", " ".join(words.split()))
    words = html.escape(_MARKUP.sub(r"\\\g<0>", words), quote=False)
    # At the start of a line, these would open a list.
    return re.sub(r"^(\d*)([-+.)])(?= |$)", r"\1\\\2", words)


def _scores(gap: Gap) -> list[str]:
    return [figure(gap.sedd1), span(gap.sedd1_interval), figure(gap.sedd2), f"{gap.frames:,}"]


def _evidence(verdict: Verdict, already_said: str) -> list[str]:
    blocks = [text(note) for note in verdict.notes if text(note) not in already_said]
    if broken := verdict.health.broken_frames:
        more = f" and {len(broken) - NAMED:,} more" if len(broken) > NAMED else ""
        blocks.append(text(f"Broken frames: {', '.join(broken[:NAMED])}{more}."))
    blocks += [_worst("drives", verdict.worst_drives), _worst("frames", verdict.worst_frames)]
    return [f"### {text(verdict.name)}", *blocks] if any(blocks) else []


def _worst(kind: str, offenders: Sequence[Offender]) -> str:
    if not offenders:
        return ""
    rows = [
        [one.name, figure(one.distance)]
        + ([] if one.change is None else [figure(one.change, signed=True)])
        for one in offenders
    ]
    return _table([f"Worst {kind}", "Distance from real", "Change"][: len(rows[0])], rows)


def _table(heads: list[str], rows: Iterable[list[str]]) -> str:
    lines = [heads, [":--"] + ["--:"] * (len(heads) - 1), *(list(map(text, row)) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
