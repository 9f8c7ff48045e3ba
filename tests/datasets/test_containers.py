import os
import tarfile
import tracemalloc
import zipfile

import polars as pl
import pytest

from sedd_ops.base.errors import SeddError
from sedd_ops.base.secrets import redact
from sedd_ops.datasets.reading import read_frames, read_pixels, shard_frames
from sedd_ops.datasets.source import Source
from sedd_ops.datasets.storage import archives
from sedd_ops.datasets.storage.locations import LocationMissing
from tests.datasets.trees import encode, film, grow, listed, load, pack, picture

ODD_NAMES = ["a b+c%20[1]/2.PNG", "a b+c%20[1]/10..jpg", "东京 é/#1?*.png"]
LITTER = ["__MACOSX/a/._2.png", "._1.png", "Thumbs.db", ".thumbnails/1.png"]


def essence(location, **settings):
    """All that a score depends on."""
    columns = ("frame", "drive", "index", "split", "checksum", "excluded")
    return load(location, **settings).table.select(columns).rows()


@pytest.fixture
def folder(tmp_path):
    return grow(tmp_path / "drives", [f"run{r}/{n}.png" for r in range(10) for n in range(3)])


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_gives_what_its_folder_gives(folder, kind, wrapped):
    archive = pack(grow(folder, ODD_NAMES + LITTER), kind, wrapped=wrapped)
    assert len(essence(folder)) == 33
    assert essence(archive) == essence(folder)
    assert essence(archive, max_frames=7) == essence(folder, max_frames=7)


def test_real_frames_are_the_same_in_every_container(frames, tmp_path, s3):
    folder = frames / "real/udacity"
    packed = [
        pack(folder, kind, wrapped=True, to=tmp_path / "u") for kind in ("zip", "tar", "gztar")
    ]
    expected = essence(folder)
    assert len(expected) == 14
    for location in (*packed, *map(s3.upload, [folder, *packed])):
        assert essence(location) == expected, location


def test_archives_in_a_folder_are_read_unless_they_were_unpacked_there(tmp_path):
    batch = grow(tmp_path / "batch", ["a/1.png", "b/1.png"])
    pack(batch / "a", wrapped=True, to=batch / "first")
    pack(batch / "b", "tar", to=batch / "b")
    pack(grow(tmp_path / "c", ["1.png"]), wrapped=True, to=batch / "c")
    listing = listed(batch)
    assert listing.frames["frame"].to_list() == ["a/1.png", "b/1.png", "c.zip/c/1.png"]
    assert listing.frames["drive"].to_list() == ["a", "b", "c"]
    assert listing.skipped == {"also_unpacked": 2}


def test_zip_names_in_unmarked_utf8_are_understood(tmp_path):
    path = pack(grow(tmp_path / "set", ["XXX.png"]))
    path.write_bytes(path.read_bytes().replace(b"XXX", "东".encode()))
    assert load(path).frames["frame"].to_list() == ["东.png"]


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
@pytest.mark.parametrize("length", [0, 2048, 20_480, 30_001])
def test_a_cut_archive_is_refused_or_named(folder, kind, length):
    archive = pack(folder, kind)
    archive.write_bytes(archive.read_bytes()[:length])
    with pytest.raises(SeddError, match=r"is not a usable archive \(.+\): download"):
        listed(archive)
    archive.rename(folder / archive.name)
    account = load(folder).account
    assert (account.kept, list(account.unreadable)) == (30, [archive.name])


def test_a_damaged_zip_member_is_named_and_the_others_are_read(folder):
    archive = pack(folder)
    with zipfile.ZipFile(archive) as zipped:
        offset = zipped.getinfo("run3/1.png").header_offset
    content = bytearray(archive.read_bytes())
    content[offset + 500] ^= 1
    archive.write_bytes(content)
    account = load(archive).account
    assert (account.kept, account.unreadable) == (29, {"run3/1.png": "damaged in its archive"})


def test_bombs_are_refused_without_being_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "_HARMLESS_BYTES", 2**20)
    folder = grow(tmp_path / "set", {"good.png": encode(picture()), "bomb.png": bytes(2**25)})
    zipped, tarred = pack(folder), pack(folder, "gztar")
    tracemalloc.start()
    account = load(zipped).account
    with pytest.raises(SeddError, match="bomb"):
        listed(tarred)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert account.kept == 1
    assert "archive bomb" in account.unreadable["bomb.png"]
    assert peak < 2**23


def test_a_huge_file_is_refused_by_its_size(tmp_path):
    os.truncate(grow(tmp_path, ["1.png"]) / "1.png", 2**33)
    assert load(tmp_path).account.unreadable == {"1.png": "larger than the limit of 256 MiB"}


def test_tar_members_that_point_outside_reach_nothing(tmp_path):
    grow(tmp_path, ["outside.png"])
    with tarfile.open(tmp_path / "set.tar", "w") as tar:
        tar.add(tmp_path / "outside.png", "../up.png")
        link = tarfile.TarInfo("link.png")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "outside.png")
        tar.addfile(link)
    assert load(tmp_path / "set.tar").frames["frame"].to_list() == ["up.png"]


def test_links_are_followed_once_and_loops_end(tmp_path):
    grow(tmp_path, ["set/real/1.png", "elsewhere/1.png", "neighbour/1.png"])
    links = {
        "alias": "real",
        "far": "../elsewhere",
        "real/loop": "..",
        "up": "..",
        "self.png": "self.png",
        "gone.png": "nowhere",
        "one.png": "real/1.png",
    }
    for link, target in links.items():
        (tmp_path / "set" / link).symlink_to(target)
    os.mkfifo(tmp_path / "set/pipe.png")
    assert load(tmp_path / "set").table.select("frame", "excluded").rows() == [
        ("gone.png", "unreadable"),
        ("one.png", None),
        ("self.png", "unreadable"),
        ("far/1.png", None),
        ("real/1.png", "duplicate"),
    ]


def test_a_name_that_is_not_utf8_is_read(tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9.png")).write_bytes(encode(picture()))
    assert load(tmp_path).account.kept == 1


def test_a_single_image_is_a_dataset(tmp_path):
    assert load(grow(tmp_path, ["1.png", "2.png"]) / "2.png").frames["frame"].to_list() == ["2.png"]


def test_any_fsspec_url_is_a_location(folder):
    import fsspec

    fsspec.filesystem("memory").put(str(folder), "/drives", recursive=True)
    assert essence("memory://drives") == essence(f"file://{folder}") == essence(folder)
    with pytest.raises(SeddError, match="check the URL"):
        listed("s4://bucket")


@pytest.mark.parametrize("change", [os.remove, lambda path: os.utime(path, (1, 1))])
def test_a_file_that_changes_after_listing_raises_and_gets_a_new_stamp(folder, change):
    before = listed(folder).frames
    change(folder / "run0/0.png")
    with pytest.raises(SeddError, match=r"run0/0\.png changed or vanished"):
        list(read_frames(Source(location=str(folder)), before))
    assert (
        before.join(listed(folder).frames, on="stamp", how="anti")["frame"].item() == "run0/0.png"
    )


def test_a_rewrite_that_keeps_size_and_mtime_gets_a_new_stamp(folder):
    before, status = listed(folder).frames["stamp"], (folder / "run0/0.png").stat()
    (folder / "run0/0.png").write_bytes(bytes(status.st_size))
    os.utime(folder / "run0/0.png", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert (listed(folder).frames["stamp"] != before).arg_true().to_list() == [0]


def test_a_missing_location_is_told_from_an_empty_one(tmp_path):
    assert listed(tmp_path).frames.is_empty()
    with pytest.raises(LocationMissing, match="nowhere does not exist"):
        listed(tmp_path / "nowhere")


def test_shards_cover_every_frame_and_keep_streams_whole(folder):
    pack(grow(folder.parent / "more", [f"{n}.png" for n in range(9)]), "gztar", to=folder / "more")
    grow(folder, {"clip.mp4": film(8)})
    frames = listed(folder, video_fps=10).frames
    shards = shard_frames(frames, 4)
    assert pl.concat(shards).sort("frame").equals(frames.sort("frame"))
    for file in ("more.tar.gz", "clip.mp4"):
        assert sum(file in shard["file"] for shard in shards) == 1
    source = Source(location=str(folder))
    for shard in shards:
        assert sorted(name for name, _ in read_pixels(source, shard)) == sorted(shard["frame"])


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("no s3://KEY:se/cr+et@bucket/a here", "no s3://bucket/a here"),
        ("s3://KEY:12/cret@bucket/a", "s3://bucket/a"),
        ("https://token@host/a.zip", "https://host/a.zip"),
        ("'https://host/a.zip?X-Amz-Signature=abc&b=c'", "'https://host/a.zip'"),
        ("http://localhost:9000/drive@2x/a.png", "http://localhost:9000/drive@2x/a.png"),
        ("s3://bucket/drive@2x/what?.png", "s3://bucket/drive@2x/what?.png"),
    ],
)
def test_credentials_are_taken_out_of_urls(text, shown):
    assert redact(text) == shown
