from itertools import pairwise

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from sedd_ops.datasets.splits import assign_splits
from tests.datasets.trees import grow, listed

DRIVES = st.dictionaries(
    st.text("abcdef", min_size=1, max_size=4), st.integers(1, 30), min_size=1, max_size=25
)
quick = settings(derandomize=True, deadline=None, max_examples=60)


def split(lengths):
    rows = [(drive, index, None) for drive in sorted(lengths) for index in range(lengths[drive])]
    schema = {"drive": pl.String, "index": pl.Int64, "twin": pl.String}
    frames = pl.DataFrame(rows, schema=schema, orient="row")
    by_drive = frames.with_columns(assign_splits(frames)).group_by("drive").agg("split")
    return dict(by_drive.iter_rows())


def test_many_drives_stay_whole_and_divide_six_two_two():
    splits = split({f"run{number}": 7 for number in range(2000)}).values()
    assert all(len(set(drive)) == 1 for drive in splits)
    for name, share in {"train": 0.6, "val": 0.2, "test": 0.2}.items():
        assert abs(sum(drive[0] == name for drive in splits) / 2000 - share) < 0.03


def test_few_drives_are_each_cut_into_contiguous_blocks():
    blocks = ["train"] * 6 + ["val"] * 2 + ["test"] * 2
    assert split({"a": 10, "b": 10}) == {"a": blocks, "b": blocks}


@quick
@given(DRIVES)
def test_any_two_frames_or_more_fall_on_both_sides(lengths):
    sides = {name == "train" for drive in split(lengths).values() for name in drive}
    assert len(sides) == min(2, sum(lengths.values()))


def test_a_growing_set_moves_old_drives_once_only():
    for prefix in ("run", "town", "2024-05-"):
        steps = [split({f"{prefix}{n}": 20 for n in range(count)}) for count in range(1, 25)]
        moves = [not old.items() <= new.items() for old, new in pairwise(steps)]
        assert sum(moves) == 1


def test_twins_share_a_split_whatever_else_their_sets_hold(tmp_path):
    scenes, moments = (1, 2, 6, 18, 20), range(6)
    patterns = {
        "kitti": ("training/image_02/{:04}/{:06}.png", range(21)),
        "one": ("vkitti_1.3.1_rgb/{:04}/clone/{:05}.png", scenes),
        "two": ("Scene{:02}/fog/frames/rgb/Camera_0/rgb_{:05}.jpg", scenes[:2]),
    }
    grow(tmp_path / "kitti", {"testing/image_02/0001/000000.png": b""})
    tables = []
    for name, (pattern, drives) in patterns.items():
        files = {pattern.format(drive, moment): b"" for drive in drives for moment in moments}
        tables.append(listed(grow(tmp_path / name, files)).frames)
    twins = pl.concat(tables).drop_nulls("twin").group_by("twin").agg(pl.col("split"))
    assert twins.height == 30
    assert twins["split"].list.len().sum() == 30 + 30 + 12
    assert twins["split"].list.n_unique().max() == 1
    assert tables[0].group_by("drive").agg(pl.col("split").n_unique())["split"].max() == 1


def test_conditions_of_one_moment_share_a_block(tmp_path):
    files = {f"0001/{kind}/{n:05}.png": b"" for kind in ("clone", "fog") for n in range(5)}
    splits = listed(grow(tmp_path, files)).frames["split"].to_list()
    assert splits == ["train"] * 6 + ["val"] * 2 + ["test"] * 2


def test_every_sample_set_has_frames_to_train_on_and_to_hold_out(frames):
    for folder in frames.glob("*/*"):
        assert 0.5 <= (listed(folder).frames["split"] == "train").mean() <= 0.75, folder
