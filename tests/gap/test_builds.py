"""Builds as files, judged through `compare` and in the summary."""

import shutil
from dataclasses import replace

import cv2
import pytest
from markdown_it import MarkdownIt

from sedd_ops import compare
from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import user_cache
from sedd_ops.comparison import choose_model
from sedd_ops.datasets.source import Source
from sedd_ops.gap.rule import GateRule
from sedd_ops.reports.summary import markdown_summary
from sedd_ops.scoring.frozen import Frozen
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.style.store import FeatureStore


def rebuild(source, target, change=lambda pixels: pixels, suffix=".png", quality=90):
    for path in source.rglob("*.png"):
        saved = target / path.relative_to(source).with_suffix(suffix)
        saved.parent.mkdir(parents=True, exist_ok=True)
        settings = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else []
        cv2.imwrite(str(saved), change(cv2.imread(str(path))), settings)
    return target


@pytest.fixture
def gate(footage):
    def judged(candidate, against=footage / "textured", **options):
        return compare(footage / "real", candidate, against=against, night="keep", **options)

    return judged


@pytest.mark.parametrize(("quality", "is_copied"), [(80, True), (10, False)])
def test_another_codec_is_copied_onto_the_baseline_unless_it_is_a_fault(
    gate, footage, tmp_path, quality, is_copied
):
    build = rebuild(footage / "textured", tmp_path / "new", suffix=".jpg", quality=quality)
    (verdict,) = gate(build).verdicts
    assert (verdict.style_shift < 0.01 * verdict.change.before) == is_copied
    assert any("448x256 JPEG" in note and "like with like" in note for note in verdict.notes)


def test_a_smaller_picture_is_compared_at_its_size_and_never_simply_passes(gate, footage, tmp_path):
    def halve(pixels):
        return cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

    small = rebuild(footage / "textured", tmp_path / "small", halve)
    (verdict,) = gate(small).verdicts
    assert verdict.outcome == "inconclusive"
    assert "smaller pictures (224x128 PNG)" in verdict.reason
    assert verdict.style_shift == pytest.approx(0, abs=1e-3)
    assert gate(small, new_look=True).exit_code == 0
    assert gate(footage / "textured", against=small).exit_code == 0
    aliased = rebuild(footage / "textured", tmp_path / "aliased", lambda pixels: pixels[::2, ::2])
    assert gate(aliased).exit_code != 0


def test_a_baseline_whose_files_are_gone_is_compared_as_it_is_cached(footage, tmp_path):
    model = choose_model(None, None).model
    store = FeatureStore(tmp_path / "cache", model.featurizer)
    old = shutil.copytree(footage / "textured", tmp_path / "old")
    new = rebuild(old, tmp_path / "new", lambda pixels: pixels[::-1], ".jpg")
    real, *builds = (
        store.load(path.name, Source(location=str(path), night="keep"))
        for path in (footage / "real", new, old)
    )
    yardstick = Yardstick.from_datasets(model, [real], store)
    candidate, baseline = (yardstick.embed(build, store) for build in builds)
    shutil.rmtree(old)
    verdict = yardstick.judge(candidate, GateRule(), baseline)
    assert "12 upside down" in verdict.reason
    assert any("could not be compared like with like" in note for note in verdict.notes)

    yardstick.freeze().save(tmp_path / "real.sedd")
    assert (
        Frozen.load(tmp_path / "real.sedd").reference.look == yardstick.reference.look is not None
    )


def test_a_build_is_not_its_own_baseline_but_its_copy_is(gate, footage, tmp_path):
    (tmp_path / "link").symlink_to(footage / "textured")
    with pytest.raises(SeddError, match="baseline"):
        gate(tmp_path / "link")
    assert gate(shutil.copytree(footage / "textured", tmp_path / "copy")).exit_code == 0


def test_the_summary_shows_what_changed_and_was_left_out_and_keeps_names_as_text(
    gate, footage, tmp_path
):
    old, new = (shutil.copytree(footage / "textured", tmp_path / name) for name in ("old", "new"))
    name = "\x1b[31m*a*\n# [b](c)\u202e.png"
    for build in (old, new):
        (build / "route-0/000.png").rename(build / "route-0" / name)
    pixels = cv2.imread(str(footage / "textured/route-0/000.png"))
    pixels[:80] = (255, 0, 255)
    (new / "route-0" / name).write_bytes(cv2.imencode(".png", pixels)[1])
    shutil.copy(new / "route-1/100.png", new / "route-1/109.png")

    summary = markdown_summary(gate(new, against=old, max_frames=1000))
    assert all(line.isprintable() for line in summary.replace("\u200b", "").split("\n"))
    page = MarkdownIt("commonmark").enable("table").render(summary)
    cells = [r"route-0/\x1b[31m*a* # [b](c)\u202e.png", "with a missing texture", "top"]
    for cell in (*cells, "the same as another frame", "route-1/109.png"):
        assert f">{cell}</td>" in page


def test_a_note_on_every_dataset_is_said_once(gate, footage):
    summary = markdown_summary(gate(footage / "flat", max_frames=10))
    assert summary.count("A seeded sample") == 1
    assert "\n- A seeded sample" in summary


def test_banding_fails_whatever_the_score_and_removing_it_never_does(footage, tmp_path):
    model = choose_model(None, None).model
    store = FeatureStore(user_cache(), model.featurizer)
    rebuild(footage / "textured", tmp_path / "banded", lambda pixels: pixels // 8 * 8 + 4)
    real, *builds = (
        store.load(path.name, Source(location=str(path), night="keep"))
        for path in (footage / "real", footage / "textured", tmp_path / "banded")
    )
    yardstick = Yardstick.from_datasets(model, [real], store)
    sound, banded = (yardstick.embed(build, store) for build in builds)
    # As under a model that takes banding for realism.
    towards_real = 0.3 * (yardstick.reference.centre - sound.centre)
    banded = replace(banded, embeddings=sound.embeddings + towards_real)
    assert "levels lie 8 apart, and 1 in" in yardstick.judge(banded, GateRule(), sound).reason
    assert yardstick.judge(banded, GateRule(new_look=True), sound).outcome == "pass"
    assert yardstick.judge(sound, GateRule(), banded).outcome == "inconclusive"
    shutil.rmtree(tmp_path / "banded")
    assert yardstick.judge(sound, GateRule(), banded).outcome == "fail"
