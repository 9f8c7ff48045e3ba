"""The pages as a browser shows them."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from sedd_ops.gap.faults import Difference
from sedd_ops.gap.gate import judge
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.screening import screen
from sedd_ops.reports.benchmark_page import benchmark_report
from sedd_ops.reports.dataset_page import dataset_report
from tests.gap.simulation import offset, rebuilt
from tests.reports.samples import (
    PROVENANCE,
    DrawnPictures,
    account_of,
    foggy_batch,
    history,
    results_of,
    row_for,
    rows_of,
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
    frame = batch.frames["frame"][0]
    difference = Difference(frame, frame, "ghosted", "left", (0.25, 0.0, 0.75, 0.5), 0.25)
    verdict = replace(judge(batch, reference, GateRule(), better), differences=(difference,))
    account = account_of(len(batch), unreadable={NAME: NAME}, cameras={NAME: 1}, notes=(NAME,))
    row = row_for(batch, reference, notes=(NAME,), verdict=verdict, account=account, series=NAME)
    provenance = replace(PROVENANCE, details={NAME: NAME}, notice=NAME)
    pictures = DrawnPictures([batch, *reference.sets], night=[f"{NAME}{i}" for i in range(100)])
    past = pl.concat([history("town", np.linspace(1, 2, 100)), history(NAME, [1, 1, 3])])
    screenings = (screen([batch, better], reference, baseline=NAME),)
    results = results_of(*rows_of(past[:100]), row, provenance=provenance, screenings=screenings)
    files = benchmark_report(results, [batch, better], reference, past, pictures)
    files |= dataset_report(row, batch, reference, provenance, pictures)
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
    for link in (
        page.get_by_role("link", name=NAME).first,
        page.get_by_role("link", name="benchmark"),
    ):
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
    assert page.inner_text("#preview span") == "/data/fleet-d2/4.png"
    assert page.is_visible("#preview img")
    page.locator("#map").get_by_role("button", name=NAME).click()
    assert page.locator("#plot .muted").count() == 2
    page.press("#plot", "ArrowRight")
    assert page.inner_text("#preview b") == NAME
    assert page.inner_text("#preview span") == f"/data/{NAME}-d0/1.png"
    page.dblclick("#plot")
    assert page.get_attribute("#plot", "viewBox").endswith(" 200 200")


def test_the_benchmark_opens_with_each_series_and_can_be_filtered(page, index):
    page.goto(index)
    cards, rows = page.locator(".card:visible"), page.locator("tr[data-names]:visible")
    assert page.inner_text("h1") == f"{NAME} fails the gate."
    assert "stepped up" in cards.first.inner_text()
    assert "town-99" in cards.last.inner_text()
    assert (cards.count(), rows.count()) == (2, 27)  # the closest 25, and each series' latest
    page.get_by_role("button", name="Show all").click()
    assert rows.count() == 101
    page.get_by_label("Filter by name").fill("TOWN-9")
    assert (cards.count(), rows.count()) == (1, 11)
    page.get_by_label("Filter by name").fill("")
    page.get_by_label("Filter by verdict").select_option("fail")
    assert (cards.count(), rows.count()) == (1, 1)


def test_a_dataset_page_marks_places_enlarges_frames_and_follows_dark_mode(page, index):
    page.goto(index)
    page.get_by_role("link", name=NAME).first.click()
    assert "48 of 100" in page.inner_text("#excluded")
    assert page.locator(".sheet img").count() == 48
    assert "The same scene in better" in page.inner_text("#differences")
    for section in ("#differences", "#least-real"):
        box, frame = (
            page.locator(f"{section} {part}").first.bounding_box() for part in (".box", "img")
        )
        assert box["width"] / frame["width"] == pytest.approx(0.5, abs=0.01)
        assert box["x"] == pytest.approx(frame["x"], abs=1)
        assert (box["y"] - frame["y"]) / frame["height"] == pytest.approx(0.25, abs=0.01)

    page.locator(".close-up .frame").first.click()
    assert page.locator("dialog img").bounding_box()["width"] > 1.9 * frame["width"]
    assert page.inner_text("dialog p").startswith("/data/")
    page.click("dialog img")
    page.get_by_label("Show the maps").uncheck()
    assert not page.locator(".overlay").first.is_visible()

    paper = "getComputedStyle(document.body).backgroundColor.match(/\\d+/g).map(Number)"
    assert min(page.evaluate(paper)) > 240
    page.emulate_media(color_scheme="dark")
    assert max(page.evaluate(paper)) < 40
