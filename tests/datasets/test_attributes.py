import polars as pl
import pytest

from sedd_ops.base.errors import SeddError
from tests.datasets.trees import grow, listed, pack

FRAMES = ["a/001.png", "a/002.png", "b/003.png"]
CLEAN = "file,weather,Bloom\na/001.png,Föhn,01\na/002.png,NA,0.50\n"
SAVED = {
    "clean": CLEAN,
    "utf-8 with a mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "windows": CLEAN.replace(",", ";").replace("/", "\\"),
    "tabs": CLEAN.replace(",", "\t"),
    "title and gaps": "sep=,\nRender log, run 3, May, by hand\n,,\n" + CLEAN + ",,\n\n",
    "padded": CLEAN.replace(",", " , ").replace("\n", ",\n"),
    "repeated row": CLEAN + "a/002.png,NA,0.50\n",
    "names only": CLEAN.replace("a/", ""),
    "numbers only": CLEAN.replace("a/00", "").replace(".png", ""),
    "from another machine": CLEAN.replace("a/", "D:\\renders\\a\\"),
    "an unknown header": CLEAN.replace("file", "Bild"),
    "rows without a frame": CLEAN + "c/003.png,fog,1\n",
}


def attributes(location, **settings):
    frames = listed(location, **settings).frames
    return frames.select(pl.selectors.starts_with("attr.")).to_dict(as_series=False)


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    grow(grow(tmp_path, FRAMES), {"log.csv": SAVED[form]})
    assert attributes(tmp_path) == {
        "attr.weather": ["Föhn", "NA", None],
        "attr.Bloom": ["01", "0.50", None],
    }


def test_a_table_may_be_parquet_lie_elsewhere_or_be_packed(tmp_path):
    folder = grow(tmp_path / "set", FRAMES)
    table = tmp_path / "any.parquet"
    pl.DataFrame({"path": FRAMES, "samples": [4, 8, None], "box": [[1]] * 3}).write_parquet(table)
    expected = {"attr.samples": ["4", "8", None]}
    assert attributes(folder, attributes=str(table)) == expected
    assert attributes(folder / "a", attributes=str(table)) == {"attr.samples": ["4", "8"]}
    table.rename(folder / table.name)
    assert attributes(pack(folder, "gztar", wrapped=True)) == expected


def test_known_columns_give_drives_conditions_and_hints(tmp_path):
    table = "File name,Drive,Weather,Time of day\n1.png,x,fog,Night\n2.png,y,clear,noon\n"
    grow(grow(tmp_path, ["1.png", "2.png", "3.png"]), {"attributes.csv": table})
    assert listed(tmp_path).frames.select("drive", "condition", "night_hint").rows() == [
        (".", None, None),
        ("x", "fog", "likely"),
        ("y", "clear", "day"),
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CLEAN + "a/002.png,fog,1\n", "has differing rows for a/002.png"),
        ("frame,sun\n1,low\n2,low\n2,high\n3,low\n", "has differing rows for 2"),
        (CLEAN + "b/003.png,fog,0,5\n", "has more cells than headers in row 4"),
        (CLEAN.encode("cp1252"), "is not text in UTF-8: save it as"),
        (CLEAN.encode("utf-16"), "is not text in UTF-8: save it as"),
    ],
)
def test_an_unusable_table_that_names_the_frames_is_an_error(tmp_path, table, message):
    grow(grow(tmp_path, FRAMES), {"poses.csv": "x,é\n1,2".encode("cp1252")})
    assert attributes(tmp_path) == {}
    with pytest.raises(SeddError, match=f'log.csv {message}.*ignore it with --attributes ""'):
        listed(grow(tmp_path, {"log.csv": table}))
    assert attributes(tmp_path, attributes="") == {}


@pytest.mark.parametrize(
    ("table", "note"),
    [
        ("file,xmin,class\na/001.png,1,car\na/001.png,7,bus\n", "has differing rows"),
        ("file,what\n" + "".join(f"{f},{n}\n" for f in FRAMES for n in "ab"), "has differing rows"),
        ("a/001.png,0.1\na/002.png,0.2\n", "has no header"),
    ],
)
def test_a_table_of_objects_or_steering_angles_is_passed_over_with_a_note(tmp_path, table, note):
    listing = listed(grow(grow(tmp_path, FRAMES), {"log.csv": table}))
    assert attributes(tmp_path) == {}
    assert f"log.csv {note}" in listing.findings.notes[0]


def test_a_second_table_of_the_frames_gets_a_note(tmp_path):
    listing = listed(grow(grow(tmp_path, FRAMES), {"a.csv": CLEAN, "b.csv": CLEAN}))
    assert listing.findings.notes == (
        "b.csv also names the frames, but only a.csv was used as attributes.",
    )


def test_names_that_restart_in_each_drive_are_told_apart(tmp_path):
    grow(grow(tmp_path, ["a/1.png", "b/1.png"]), {"t.csv": "drive,frame,sun\nb,1,low\na,1,high"})
    assert attributes(tmp_path)["attr.sun"] == ["high", "low"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,weather\nelse.png,fog\n", "names none of the frames"),
        ("speed,weather\n1,fog\n", "has no column that names frames"),
        ("", "is not a CSV or Parquet table"),
        ("PAR1 and no more", "is not a CSV or Parquet table"),
    ],
)
def test_a_table_of_other_things_is_an_error_only_when_it_is_meant(tmp_path, table, message):
    grow(grow(tmp_path, FRAMES), {"boxes.csv": table})
    assert attributes(tmp_path) == {}
    with pytest.raises(SeddError, match=f"boxes.csv {message}"):
        listed(tmp_path, attributes=str(tmp_path / "boxes.csv"))
    (tmp_path / "boxes.csv").rename(tmp_path / "attributes.csv")
    with pytest.raises(SeddError, match=f"attributes.csv {message}"):
        listed(tmp_path)


def test_values_that_look_the_same_are_one_drive(tmp_path):
    for name in ("1.png", "2.png"):
        (tmp_path / name).touch()
    table = "file,drive\n1.png,caf\xe9 1\n2.png,cafe\u0301\xa01\n"
    (tmp_path / "attributes.csv").write_text(table, encoding="utf-8")
    assert listed(tmp_path).frames["drive"].to_list() == ["caf\xe9 1"] * 2
