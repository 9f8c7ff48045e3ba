import ntpath
from types import SimpleNamespace

import pytest

from sedd_ops import inspect
from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.reading import frame_addresses
from sedd_ops.datasets.source import Source
from sedd_ops.datasets.storage import locations
from tests.datasets.trees import film, grow, listed, load, pack

FILES = ["a/1.png", "a/2 é.png", "b/1.png"]
CLEAN = "set/a/1.png\nset/a/2 é.png\nset/b/1.png\n"
SAVED = {
    "clean": CLEAN,
    "by windows": "\ufeff" + CLEAN.replace("\n", "\r\n").replace("set/", ".\\set\\"),
    "quoted": "".join(f'"{line}"\n' for line in CLEAN.splitlines()),
    "with gaps and remarks": "# the best\n\n" + CLEAN.replace("\n", "  \n\n"),
    "repeated, and as folders": CLEAN + "set/a/\nset/b\nset/a/../b/1.png",
    "in full": CLEAN.replace("set/", "ROOT/set/"),
    "as urls": CLEAN.replace("set/", "file://ROOT/set/"),
}


def essence(location, **settings):
    return load(location, **settings).table.select("frame", "drive", "stamp", "checksum").rows()


@pytest.mark.parametrize("form", SAVED)
def test_a_list_gives_what_a_folder_of_those_files_gives(tmp_path, form):
    expected = essence(grow(tmp_path / "set", FILES))
    grow(tmp_path, {"set/c/1.png": b"", "list.txt": SAVED[form].replace("ROOT", str(tmp_path))})
    assert essence(tmp_path / "list.txt") == expected


def test_a_python_list_is_a_location(tmp_path):
    paths = [grow(tmp_path, FILES) / name for name in FILES]
    assert essence(paths) == essence(tmp_path)
    assert inspect(paths[:2]).kept == 2
    source = Source(location=paths)
    assert Source.model_validate_json(source.model_dump_json()) == source
    assert source.places == tuple(map(str, paths))
    assert not {"paths", "bits"} & Source(location="a").model_dump().keys()
    with pytest.raises(SeddError, match="one or more paths"):
        inspect([])


@pytest.mark.parametrize("part", ["", "clip.mp4", "more.zip"])
def test_the_addresses_of_some_frames_read_back_as_those_frames(tmp_path, part):
    folder = grow(grow(tmp_path / "set", FILES), {"clip.mp4": film(12)})
    pack(
        grow(tmp_path / "more", [f"x/{n}.png" for n in range(4)]), wrapped=True, to=folder / "more"
    )
    dataset = load(folder / part, video_fps=3)
    some = dataset.frames.gather_every(2, offset=1)
    grow(tmp_path, {"kept.txt": "\n".join(frame_addresses(dataset.source, some))})
    assert sorted(load(tmp_path / "kept.txt").table["checksum"]) == sorted(some["checksum"])


def test_a_listed_frame_that_is_missing_is_lost(tmp_path):
    grow(grow(tmp_path / "set", FILES[:2]).parent, {"list.txt": CLEAN})
    account = load(tmp_path / "list.txt").account
    assert account.unreadable == {"b/1.png": "it is listed, but does not exist"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n\n", "lists nothing"),
        (CLEAN.encode("utf-16"), "is not text in UTF-8"),
        (CLEAN.replace("set/", "other/"), "None of the listed files exists"),
        (CLEAN + "set/z", "set/z is listed but does not exist"),
    ],
)
def test_a_bad_list_says_why(tmp_path, text, message):
    grow(grow(tmp_path / "set", FILES).parent, {"list.txt": text})
    with pytest.raises(SeddError, match=message):
        listed(tmp_path / "list.txt")


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        ("D:\\data\\nuscenes\\samples\\", "D:/data/nuscenes/samples"),
        ("file:///D:/data", "D:/data"),
        ("\\\\nas\\renders\\a", "//nas/renders/a"),
    ],
)
def test_windows_paths_get_the_slashes_that_layouts_expect(monkeypatch, typed, address):
    monkeypatch.setattr(locations, "os", SimpleNamespace(path=ntpath))
    assert locations.locate(typed).address == address


def test_a_link_to_a_dataset_gives_the_same_stamps(tmp_path):
    (tmp_path / "link").symlink_to(grow(tmp_path / "set", FILES))
    assert essence(tmp_path / "link") == essence(tmp_path / "set")


def test_nothing_may_be_written_inside_a_folder_that_a_list_names(tmp_path):
    (tmp_path / "frames").mkdir()
    (tmp_path / "list.txt").write_text("frames")
    source = Source(location=str(tmp_path / "list.txt"))
    source.require_outside(tmp_path / "report")
    for inside in ("frames", "frames/report"):
        with pytest.raises(SeddError, match="lies inside a folder"):
            source.require_outside(tmp_path / inside)
