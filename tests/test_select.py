import csv
import shutil

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from pipelines.cli.main import app
from sedd_ops import SeddError, inspect, select

FORMULA = '=HYPERLINK("x")'


@pytest.fixture(scope="module")
def mixed(footage, tmp_path_factory):
    """Eight flat renders in one folder, and eight photographs in another."""
    root = tmp_path_factory.mktemp("mixed") / "batch"
    for name, source in {"town-1": "flat", "town-2": "other-real"}.items():
        (root / name).mkdir(parents=True)
        for file in sorted((footage / source).rglob("*.png"))[:8]:
            shutil.copy(file, root / name)
    return root


def test_the_most_real_frames_are_listed_and_the_list_is_a_location(footage, mixed, tmp_path):
    arguments = [footage / "real", mixed, "--keep", "50%", "--night", "keep"]
    ran = CliRunner().invoke(app, ["select", *map(str, arguments), "--out", f"{tmp_path}/a.txt"])
    assert "Kept 8 of 16 frames" in ran.output
    kept = (tmp_path / "a.txt").read_text().splitlines()
    assert kept == sorted(map(str, (mixed / "town-2").iterdir()))
    assert inspect(tmp_path / "a.txt", night="keep").kept == 8


def test_a_frames_score_does_not_depend_on_its_name(footage, mixed, tmp_path):
    before = select(footage / "real", mixed, keep=0.5, night="keep")
    for number, location in enumerate(before["location"][:6]):
        shutil.copy(location, tmp_path / f"other-{5 - number}.png")
    after = select(footage / "real", tmp_path, keep=0.5, night="keep")
    assert after["frame"].to_list() == [f"other-{5 - number}.png" for number in range(6)]
    np.testing.assert_allclose(after["score"], before["score"][:6], atol=1e-4)


def test_each_group_keeps_its_share_and_text_stays_text(footage, mixed, tmp_path):
    frames = sorted(str(path.relative_to(mixed)) for path in mixed.rglob("*.png"))
    columns = {"frame": frames, "kind": [FORMULA] * 8 + ["-5"] * 8, "own": range(16)}
    pl.DataFrame(columns).write_csv(tmp_path / "kinds.csv")
    options = {"night": "keep", "attributes": str(tmp_path / "kinds.csv"), "keep": 0.25}
    table = select(footage / "real", mixed, by="kind", out=tmp_path / "all.csv", **options)
    for group in table.partition_by("attr.kind"):
        assert group.sort("score")["kept"].to_list() == [True] * 2 + [False] * 6
    with (tmp_path / "all.csv").open() as file:
        assert {row["attr.kind"] for row in csv.DictReader(file)} == {f"'{FORMULA}", "-5"}

    # Groups of one cannot be divided, so the best frames are kept.
    single = select(footage / "real", mixed, by="own", out=tmp_path / "all.parquet", **options)
    assert single["kept"].to_list() == [True] * 4 + [False] * 12
    assert pl.read_parquet(tmp_path / "all.parquet").equals(single)
    with pytest.raises(SeddError, match=r"no weather to group by.*drive, kind, own"):
        select(footage / "real", mixed, by="weather", **options)


@pytest.mark.parametrize(
    ("keep", "out", "words"),
    [
        (25, "a.txt", "such as 0.25"),
        (float("nan"), "a.txt", "such as 0.25"),
        (0.5, "a.xlsx", "name a .txt"),
        (0.5, "batch/a.txt", "inside the dataset"),
    ],
)
def test_bad_requests_are_refused(footage, mixed, keep, out, words):
    with pytest.raises(SeddError, match=words):
        select(footage / "real", mixed, keep=keep, out=mixed.parent / out)
    assert not (mixed.parent / out).exists()
