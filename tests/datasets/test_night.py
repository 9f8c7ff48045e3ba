import numpy as np
import polars as pl
import pytest
import simplejpeg

from benchmarks.night import labelled
from sedd_ops.datasets.lighting import night_score
from sedd_ops.datasets.night import is_night
from tests.datasets.streets import day, night, under_trees
from tests.datasets.trees import encode, grow, load

SEEDS = range(20)
DAY, SHADE, GLARE, NIGHT = 0.01, 0.9, 0.1001, 0.999  # scores of pixels


def scaled(*gains):
    return lambda pixels: np.clip(pixels * np.array(gains), 0, 255).astype(np.uint8)


def black_sky(pixels):
    return np.concatenate([0 * pixels[: len(pixels) // 3], pixels[len(pixels) // 3 :]])


FAULTS = {
    "none": scaled(1),
    "half the exposure": scaled(0.5),
    "a tenth of the exposure": scaled(0.1),
    "warm": scaled(1.2, 1, 0.75),
    "cold": scaled(0.8, 1, 1.25),
    "linear light": lambda pixels: (255 * (pixels / 255) ** 2.2).astype(np.uint8),
    "black sky": black_sky,
}


def judged(scores, **columns):
    known = {"drive": "a", "condition": None, "night_hint": None, "blank": False} | columns
    table = pl.DataFrame({"night": scores, **known}, schema_overrides={"night_hint": pl.String})
    return table.select(is_night()).to_series().to_list()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_day_is_not_night(fault):
    assert max(night_score(FAULTS[fault](day(seed))) for seed in SEEDS) < 0.5


def test_shade_is_told_from_a_night_that_is_as_bright():
    shades, nights = ([draw(seed) for seed in SEEDS] for draw in (under_trees, night))
    assert np.mean(shades) == pytest.approx(np.mean(nights), rel=0.5)
    assert max(map(night_score, shades)) < 0.5 < min(map(night_score, nights))


@pytest.mark.parametrize("gains", [(0.6,), (1.5,), (1.2, 1, 0.75), (0.8, 1, 1.25)])
def test_night_stays_night_in_other_cameras(gains):
    assert min(night_score(scaled(*gains)(night(seed))) for seed in SEEDS) > 0.5


@pytest.mark.parametrize("shape", [(1, 1), (1, 256), (256, 1), (144, 256)])
@pytest.mark.parametrize("colour", [(0, 0, 0), (5, 3, 5), (255, 255, 255), (255, 0, 255)])
def test_one_colour_is_not_night_at_any_size(shape, colour):
    assert night_score(np.full((*shape, 3), colour, np.uint8)) < 0.5


def test_a_build_without_light_is_kept_and_a_night_drive_is_dropped(tmp_path):
    drives = {"day": day, "night": night, "unlit": lambda seed: night(seed) // 6}
    files = {f"{name}/{n}.png": encode(draw(n)) for name, draw in drives.items() for n in range(5)}
    dataset = load(grow(tmp_path, files), layout="all")
    assert dataset.frames["drive"].to_list() == ["day"] * 5 + ["unlit"] * 5
    assert dataset.account.excluded["night"] == 5


def test_a_drive_settles_its_doubtful_frames():
    assert not any(judged([DAY] * 7 + [SHADE] * 3))
    assert all(judged([NIGHT] * 7 + [GLARE] * 3))


def test_the_plainest_pixels_overrule_drive_and_label():
    assert judged([DAY] * 500 + [NIGHT], night_hint="day")[-1]
    assert not judged([NIGHT] * 500 + [0.001], night_hint="likely")[-1]


@pytest.mark.parametrize("nights", [10, 50, 90])
def test_a_mixed_folder_is_judged_frame_by_frame(nights):
    scores = [NIGHT] * nights + [DAY] * (100 - nights) + [0.6, 0.4]
    assert judged(scores) == [score > 0.5 for score in scores]


@pytest.mark.parametrize(
    "apart",
    [{"drive": ["a", "b"]}, {"condition": ["noon", "rain"]}, {"night_hint": ["day", None]}],
)
def test_other_drives_conditions_and_labels_have_no_say(apart):
    columns = {name: [first] * 20 + [second] for name, (first, second) in apart.items()}
    assert judged([DAY] * 20 + [SHADE], **columns)[-1]


def test_blank_frames_are_never_night_and_have_no_vote():
    assert judged([NIGHT] * 2, blank=[True, False], night_hint="night") == [False, True]
    assert judged([DAY] * 20 + [SHADE], blank=[True] * 20 + [False])[-1]


@pytest.mark.parametrize(("hint", "nights"), [(None, 2), ("day", 1), ("likely", 3), ("night", 4)])
def test_a_label_settles_doubtful_frames(hint, nights):
    verdicts = judged([NIGHT, 0.7, 0.3, DAY], night_hint=hint)
    assert verdicts == [place < nights for place in range(4)]


@pytest.fixture(scope="module")
def samples(frames):
    return labelled(frames)


def test_public_daytime_is_kept_and_night_dropped(samples):
    # The labels of these three are wrong.
    samples = samples.filter(~pl.col("file").str.contains("b3c4e98b|b4c755fa|b5be6006"))
    days = samples.filter(light="day", fitted=True).group_by("set").agg(pl.col("dropped").mean())
    assert len(days) > 10
    assert days["dropped"].max() <= 0.02
    assert samples.filter(light="day", fitted=False)["dropped"].mean() <= 0.02
    assert samples.filter(light="night")["dropped"].mean() >= 0.97


@pytest.mark.parametrize("fault", FAULTS)
def test_public_daytime_drives_stay_day_under_faults(samples, fault):
    days = samples.filter(pl.col("set") != "bdd100k", light="day")
    scores = [night_score(FAULTS[fault](simplejpeg.decode_jpeg(one))) for one in days["thumbnail"]]
    assert np.mean(judged(scores, drive=days["set"])) <= 0.02
