from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from sedd_ops.gap.gate import judge
from sedd_ops.gap.rule import GateRule
from sedd_ops.reports.plots import ranking_svg
from sedd_ops.reports.summary import markdown_summary, text
from sedd_ops.scoring.results import Row
from tests.gap.simulation import offset, rebuilt
from tests.reports.samples import foggy_batch, results_of, row_for, small_reference

REFERENCE, BATCH = small_reference(), foggy_batch()
ROW = row_for(BATCH, REFERENCE)
FAILED = Row("gone", "candidate", None, "failed", ("Its folder is missing.",))
HOSTILE = [
    '<img src=x onerror="alert(1)">&amp;',
    "a|b `c` *d* _e_ ~~f~~ [g](h) ![i](j) $k$ \\",
    "@team #12 :smile: http://example.invalid www.example.invalid",
    "1. listed",
    "- listed",
    "# heading",
]


@pytest.mark.parametrize("name", HOSTILE)
def test_names_stay_text_in_markdown_and_svg(name):
    (inline,) = MarkdownIt("commonmark").enable("strikethrough").parse(text(name))[1:-1]
    assert {token.type for token in inline.children} == {"text"}
    assert "".join(token.content for token in inline.children).replace("\u200b", "") == name
    assert not any(live in text(name) for live in ("@team", "#12", "://", "www.e"))
    svg = ElementTree.fromstring(ranking_svg([Row(name, "candidate", ROW.gap)], REFERENCE.floor))
    assert any(label.text.startswith(name[:20]) for label in svg.iterfind("{*}text"))


def test_the_summary_leads_with_the_verdict_and_names_the_worst():
    old = rebuilt(BATCH, "old_build", BATCH.embeddings - offset(1))
    verdict = judge(BATCH, REFERENCE, GateRule(), old)
    rows = [replace(ROW, verdict=verdict), FAILED, Row("a|b\nc", "candidate", ROW.gap)]
    summary = markdown_summary(results_of(*rows))
    assert summary.startswith(f"## SEDD gate: fail\n\n{verdict.reason}\n")
    html = MarkdownIt("commonmark").enable("table").render(summary)
    for cell in (verdict.worst_drives[0].name, verdict.worst_frames[0].name, "a|b c"):
        assert f">{cell}</td>" in html
