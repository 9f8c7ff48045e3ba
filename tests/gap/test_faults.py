"""The gate under a model that sees nothing, or takes every change for a gain."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import polars as pl
import pytest

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.decoding import Samples
from sedd_ops.datasets.facts import decode_frame
from sedd_ops.datasets.reading import Payload
from sedd_ops.demo.renderer import Quality, render
from sedd_ops.gap.gate import judge
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.rule import GateRule
from tests.gap.pixels import ARTEFACTS, FAULTS, HARMLESS, apply, blur, fill, noise, saturate
from tests.gap.simulation import embedded, footage, offset

QUALITY = Quality(texture=0.5, camera=True)
SCENES = [render(route, 3 * step, QUALITY) for route in range(5) for step in range(4)]
EMBEDDINGS, DRIVES = footage(np.random.default_rng(0), [4] * 5)
AGAINST, GENEROUS = GateRule(), GateRule(max=100)


def build(name, change=None, *, only=range(20), gap=5, scenes=SCENES, prefix=""):
    rng = np.random.default_rng(0)
    pictures = [
        apply(change, scene, rng) if change and number in only else scene
        for number, scene in enumerate(scenes)
    ]
    jpegs = [
        decode_frame(Payload("", Samples(picture, "png")))[0]["thumbnail"] for picture in pictures
    ]
    one = embedded(name, EMBEDDINGS + offset(gap), DRIVES, prefix=prefix, width=[448] * 20)
    frames = one.frames.with_columns(height=256, codec=pl.lit("png"))
    return replace(one, frames=frames, thumbnails=lambda rows: [jpegs[i] for i in rows["index"]])


def real(change=None):
    return Reference([build("real", change, gap=0)], 3.5)


OLD, REAL = build("old"), real()


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_fails_though_the_model_takes_it_for_a_gain_and_its_repair_passes(name):
    broken = build("new", FAULTS[name], gap=4)
    verdict = judge(broken, REAL, AGAINST, OLD)
    assert (verdict.outcome, verdict.improved) == ("fail", False)
    assert judge(build("fixed", gap=3), REAL, AGAINST, broken).improved


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_change_passes(name):
    verdict = judge(build("new", HARMLESS[name]), REAL, AGAINST, OLD)
    assert (verdict.outcome, verdict.health.broken) == ("pass", {})


@pytest.mark.parametrize("name", ARTEFACTS)
def test_removing_an_artefact_is_not_lost_detail(name):
    assert judge(OLD, REAL, AGAINST, build("bad", ARTEFACTS[name], gap=6)).improved


@pytest.mark.parametrize(
    ("fault", "what"),
    [
        (lambda pixels, _: pixels[:, ::-1], "mirrored"),
        (lambda pixels, _: np.rot90(pixels), "on their side"),
        (lambda pixels, _: 255 - pixels, "inverted"),
        (lambda pixels, _: pixels[..., ::-1], "with wrong colours"),
        (partial(saturate, factor=0.3), "with lost colour"),
    ],
)
def test_one_frame_in_twenty_is_found_and_named(fault, what):
    verdict = judge(build("new", fault, only=[9]), REAL, AGAINST, OLD)
    assert verdict.reason.startswith(
        f"new fails: 5% of its 20 frames are grossly broken (1 {what})"
    )
    assert [(one.frame, one.baseline_frame) for one in verdict.differences] == [("d2/9.png",) * 2]


@pytest.mark.parametrize("colour", [(255, 0, 255), (0, 0, 0), (255, 120, 0), (128, 128, 128)])
def test_a_broken_sky_fails_without_a_baseline_and_is_located(colour):
    verdict = judge(build("new", partial(fill, third=0, colour=colour), only=[3]), REAL, GENEROUS)
    (found,) = verdict.differences
    assert (verdict.outcome, found.frame, found.where) == ("fail", "d0/3.png", "top")
    assert found.box == pytest.approx((0, 0, 1 / 3, 1), abs=0.06)


def test_an_overlay_in_every_frame_fails_and_is_located():
    def overlay(pixels, _):
        return cv2.rectangle(pixels.copy(), (10, 60), (90, 100), (20, 20, 20), -1)

    verdict = judge(build("new", overlay), REAL, AGAINST, OLD)
    assert "partly covered" in verdict.reason
    assert verdict.differences[0].where.endswith("left")


@pytest.mark.parametrize("change", [partial(saturate, factor=0.3), partial(blur, sigma=2.5)])
def test_a_loss_towards_the_reference_is_a_gain(change):
    new = build("new", change, gap=4)
    assert judge(new, real(change), AGAINST, OLD).improved
    assert judge(new, REAL, AGAINST, OLD).outcome == "fail"
    assert judge(new, REAL, GateRule(new_look=True), OLD).outcome == "pass"


@pytest.mark.parametrize("name", ["colour lost", "red and blue swapped", "upside down", "haze"])
def test_a_gross_fault_is_found_in_other_scenes_too(name):
    scenes = [render(route, 3 * step, QUALITY) for route in range(5, 10) for step in range(4)]
    assert not judge(build("new", scenes=scenes, prefix="x"), REAL, AGAINST, OLD).health.broken
    new = build("new", FAULTS[name], scenes=scenes, prefix="x")
    assert "grossly broken" in judge(new, REAL, AGAINST, OLD).reason


def test_a_frozen_camera_fails_though_no_two_files_are_equal():
    frozen = build("new", partial(noise, sigma=3), scenes=[SCENES[0]] * 20)
    for verdict in (judge(frozen, REAL, AGAINST, OLD), judge(frozen, REAL, GENEROUS)):
        assert "(19 frozen)" in verdict.reason
    with pytest.raises(SeddError, match="itself broken"):
        judge(OLD, REAL, AGAINST, frozen)


def test_a_short_stop_is_a_fault_only_where_the_baseline_drove_on():
    stop = build("new", partial(noise, sigma=3), scenes=[*[SCENES[0]] * 3, *SCENES[3:]])
    assert judge(stop, REAL, GENEROUS).outcome == "pass"
    assert judge(stop, REAL, AGAINST, replace(stop, name="old")).outcome == "pass"
    assert "(2 frozen)" in judge(stop, REAL, AGAINST, OLD).reason


def test_frames_that_went_dark_are_broken_though_the_night_filter_dropped_them():
    dark = build("new", lambda pixels, _: pixels // 4, only=[19])
    left_out = dark.frames[19].with_columns(excluded=pl.lit("night"))
    dark = replace(dark.take(np.arange(19)), lost={"night": 1}, left_out=left_out)
    assert "(1 much darker)" in judge(dark, REAL, AGAINST, OLD).reason


def test_a_baseline_without_thumbnails_is_judged_by_score_and_that_is_said():
    verdict = judge(build("new"), REAL, AGAINST, replace(OLD, thumbnails=None))
    assert verdict.outcome == "pass"
    assert any("thumbnails of old are gone" in note for note in verdict.notes)


@pytest.mark.parametrize(
    ("change", "growth", "outcome"),
    [
        (HARMLESS["other traffic"], 0, "pass"),
        (HARMLESS["other traffic"], 2, "fail"),
        (ARTEFACTS["aliasing"], 0, "inconclusive"),
    ],
)
def test_unchanged_pictures_settle_a_score_that_cannot_decide(change, growth, outcome):
    new = build("new", change, gap=5 + growth)
    by_drive = np.outer(np.array([-0.5, -0.3, 0, 0.3, 0.5])[DRIVES], offset(1))
    new = replace(new, embeddings=new.embeddings + by_drive)
    assert judge(new, REAL, AGAINST, OLD).outcome == outcome


def test_a_gain_that_comes_with_a_slight_loss_of_colour_passes_but_is_no_improvement():
    paler = build("new", partial(saturate, factor=0.76), gap=4)
    verdict = judge(paler, REAL, AGAINST, OLD)
    assert (verdict.outcome, verdict.improved) == ("pass", False)
    assert "with lost colour" in verdict.notes[0]


def test_deep_shadows_are_no_black_sky_where_most_frames_have_them():
    def shadow(pixels, rng):
        top = 0 if pixels is SCENES[0] else 40
        corners = np.array([(0, top), (200, top), (90, 130), (0, 200)])
        return cv2.fillConvexPoly(pixels.copy(), corners, (0, 0, 0))

    assert judge(build("new", shadow), REAL, GENEROUS).outcome == "pass"
    assert "black sky" in judge(build("new", shadow, only=[0]), REAL, GENEROUS).reason


@pytest.mark.parametrize(("gap", "improved"), [(4.8, False), (4, True)])
def test_only_a_large_gain_is_an_improvement_when_the_pictures_look_as_before(gap, improved):
    verdict = judge(build("new", HARMLESS["dithering"], gap=gap), REAL, AGAINST, OLD)
    assert (verdict.outcome, verdict.improved) == ("pass", improved)
