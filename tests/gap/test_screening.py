import json
import re

import numpy as np
import polars as pl
import pytest

from sedd_ops.base.errors import SeddError
from sedd_ops.gap.scenes import pair_rows
from sedd_ops.gap.screening import screen, split_by
from tests.gap.simulation import embedded, footage, offset, real, rebuilt, simulated

REFERENCE = real(np.random.default_rng(0))
RAW = simulated("raw", np.random.default_rng(1), [6] * 8, offset(5))


def variant(name, shift, rng):
    return rebuilt(RAW, name, RAW.embeddings + offset(shift) + 0.2 * footage(rng, [6] * 8)[0])


def test_variants_are_ranked_and_read_as_a_share_of_the_gap():
    rng = np.random.default_rng(2)
    variants = [RAW, variant("worse", 1, rng), variant("same", 0, rng), variant("better", -2, rng)]
    screening = screen(variants, REFERENCE, baseline="raw")
    assert [screening.ranking[i].name for i in (0, -1)] == ["better", "worse"]
    better, same, worse = screening.sentences[:3]
    found = re.fullmatch(r"better closed (\d+)% of the gap \((\d+)-(\d+)%\) against raw\.", better)
    share, low, high = map(int, found.groups())
    assert 33 < low < share < high < 47
    assert low <= 40 <= high
    assert same.startswith("same cannot be told from raw")
    assert worse.startswith("worse widened the gap by ")
    json.dumps(screening.as_dict(), allow_nan=False)


def test_many_equal_variants_rarely_show_any_real_difference():
    alarms = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        screening = screen([variant(str(i), 0, rng) for i in range(6)], REFERENCE, baseline="0")
        alarms += any(contrast.real for contrast in screening.contrasts)
    assert alarms <= 2


def test_no_share_is_given_of_a_gap_that_may_be_zero():
    footage_itself = rebuilt(RAW, "footage", RAW.embeddings - offset(5))
    (sentence,) = screen([footage_itself, RAW], REFERENCE, baseline="footage").sentences
    assert sentence.startswith("raw is further from real than footage by ")


@pytest.mark.parametrize("pattern", ["{value}/route/{i}1.png", "route/{i}_{value}.jpg"])
def test_values_of_an_attribute_are_paired_by_the_rest_of_the_path(pattern):
    values = ["1"] * 48 + ["a+(b"] * 48 + ["rare"] * 2
    frames = [pattern.format(value=value, i=100 + i % 48) for i, value in enumerate(values)]
    points = np.concatenate([RAW.embeddings, RAW.embeddings + offset(0.05), RAW.embeddings[:2]])
    batch = embedded("batch", points, frame=frames, **{"attr.Shadows": values})
    (contrast,) = screen(split_by(batch, "shadows"), REFERENCE).contrasts
    assert (contrast.name, contrast.against, contrast.change.pairs) == ("1", "a+(b", 48)
    assert contrast.real


def test_a_scene_attribute_pairs_frames_whose_paths_share_nothing():
    columns = {"attr.fog": ["on"] * 48 + ["off"] * 48, "attr.Scene": [*map(str, range(48))] * 2}
    batch = embedded("batch", np.tile(RAW.embeddings, (2, 1)), **columns)
    (contrast,) = screen(split_by(batch, "fog"), REFERENCE).contrasts
    assert (contrast.change.pairs, contrast.real) == (48, False)


def test_scenes_pair_by_path_without_extension():
    one = ["a/1.png", "b/1.png", "v.mp4/7", "x.1", "both.png", "both.jpg"]
    other = ["both.jpg", "both.png", "x.2", "v.mkv/7", "c/1.png", "a/1.jpeg"]
    rows = pair_rows(pl.DataFrame({"frame": one}), pl.DataFrame({"frame": other}))
    assert [found.tolist() for found in rows] == [[0, 2, 4, 5], [5, 3, 1, 0]]


def test_bad_requests_name_the_choices():
    with pytest.raises(SeddError, match="no attribute 'sun'; use one of drive"):
        split_by(RAW, "sun")
    with pytest.raises(SeddError, match="at least 2 variants"):
        screen([RAW], REFERENCE)
    with pytest.raises(SeddError, match="use one of raw, other"):
        screen([RAW, rebuilt(RAW, "other", RAW.embeddings)], REFERENCE, baseline="rwa")
