"""The pages as a browser shows them."""

from dataclasses import replace

import polars as pl
import pytest

from sedd_ops.gap.gate import judge
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.screening import screen
from sedd_ops.reports.benchmark_page import benchmark_report
from sedd_ops.reports.dataset_page import dataset_report
from tests.gap.simulation import offset, rebuilt
from tests.reports.samples import (
    PROVENANCE,
    DrawnPictures,
    foggy_batch,
    history,
    row_for,
    small_reference,
    write,
)

NAME = "</script><i id=injected>\"' onload=alert(1) {{7*7}} $x^$ 雨" + "w" * 60


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """A benchmark in which every name that a user can choose is `NAME`."""
    reference, batch = small_reference(), foggy_batch(NAME, fog=NAME)
    batch = replace(batch, frames=batch.frames.with_columns(pl.col("drive").alias(f"attr.{NAME}")))
    better = rebuilt(batch, "better", batch.embeddings - offset(1))
    verdict = judge(batch, reference, GateRule(), better).as_dict()
    row = row_for(batch, reference, notes=(NAME,), verdict=verdict)
    row.account.update(unreadable={NAME: NAME}, cameras={NAME: 1})
    provenance = replace(PROVENANCE, details={NAME: NAME})
    pictures = DrawnPictures([batch, *reference.sets], night=[f"{NAME}{i}" for i in range(100)])
    files = dataset_report(row, batch, reference, provenance, pictures) | benchmark_report(
        [row, row_for(better, reference)],
        [batch, better],
        reference,
        provenance,
        history(NAME, ["old", "model-2", "model-2"]),
        pictures,
        [screen([batch, better], reference, baseline=NAME)],
    )
    folder = tmp_path_factory.mktemp("reports")
    write(files, folder)
    return (folder / "index.html").as_uri()


def test_pages_open_offline_keep_names_as_text_and_fit_a_phone(page, index):
    problems, fetched = [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: fetched.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(index)
    for link in (page.get_by_role("link", name=NAME), page.get_by_role("link", name="benchmark")):
        assert NAME in page.inner_text("h1")
        assert page.locator("#injected, [onload]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")
        link.click()
        page.wait_for_load_state()
    assert not problems
    assert len({url for url in fetched if not url.startswith("data:")}) == 2


def test_the_map_shows_the_frame_under_the_pointer_and_singles_out_a_dataset(page, index):
    page.goto(index)
    page.locator("#plot g").first.locator("use").nth(4).hover(force=True)
    assert page.inner_text("#preview span") == "fleet-d2/4.png"
    assert page.is_visible("#preview img")
    page.get_by_role("button", name=NAME).click()
    assert page.locator("#plot .muted").count() == 2
    page.press("#plot", "ArrowRight")
    assert page.inner_text("#preview b") == NAME
    assert page.inner_text("#preview span") == f"{NAME}-d0/1.png"
    page.dblclick("#plot")
    assert page.get_attribute("#plot", "viewBox").endswith(" 200 200")


def test_a_dataset_page_shows_its_night_frames_and_can_hide_the_crops(page, index):
    page.goto(index)
    page.get_by_role("link", name=NAME).click()
    assert "48 of 100" in page.inner_text("#excluded")
    assert page.locator(".sheet img").count() == 48
    crop, frame = (page.locator(part).first.bounding_box() for part in (".crop", ".frame img"))
    assert crop["width"] / frame["width"] == pytest.approx(0.5, abs=0.01)
    assert (crop["y"] - frame["y"]) / frame["height"] == pytest.approx(0.25, abs=0.01)
    page.get_by_label("Show the crops").uncheck()
    assert not page.locator(".crop").first.is_visible()
