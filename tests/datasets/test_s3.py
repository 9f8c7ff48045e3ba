import threading

import pytest

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.reading import read_frames
from sedd_ops.datasets.source import Source
from sedd_ops.datasets.storage.locations import LocationMissing, locate
from tests.datasets.test_containers import LITTER, ODD_NAMES, essence
from tests.datasets.trees import film, grow, listed, load, names, pack


def test_odd_keys_and_videos_give_what_the_folder_gives(tmp_path, s3):
    folder = grow(grow(tmp_path / "set", ODD_NAMES + LITTER), {"clip.mp4": film(12), "0.png": b""})
    url = s3.upload(folder)
    s3.put(f"{url}/marker/", b"")
    s3.put(f"{url}-sibling/1.png", b"not under the location")
    assert len(essence(folder)) == 6
    assert essence(url) == essence(f"{url}/") == essence(folder)


def test_a_listing_goes_past_a_thousand_keys(s3):
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.s3.models import s3_backends

    url = s3.bucket()
    for number in range(1_050):  # straight into the server's store, which is far quicker
        s3_backends[DEFAULT_ACCOUNT_ID]["aws"].put_object(url[5:], f"{number}.png", b"x")
    assert names(url) == [f"{number}.png" for number in range(1_050)]


def test_a_replaced_object_is_noticed(tmp_path, s3):
    url = s3.upload(grow(tmp_path, ["1.png"]))
    before = listed(url).frames
    s3.put(f"{url}/1.png", bytes(before["size"][0]))
    assert listed(url).frames["stamp"][0] != before["stamp"][0]
    with pytest.raises(SeddError, match="changed or vanished"):
        list(read_frames(Source(location=url), before))


def test_a_missing_bucket_or_prefix_is_reported(s3):
    for url in ("s3://no-such-bucket/a", f"{s3.bucket()}/nothing"):
        with pytest.raises(LocationMissing, match=f"{url} does not exist"):
            listed(url)


def test_credentials_in_the_url_are_refused_and_not_repeated(s3):
    with pytest.raises(SeddError, match=r"^s3://bucket/a has credentials in its URL: take"):
        listed("s3://KEY:se/cret@bucket/a")


def test_reads_are_under_way_together(tmp_path, s3, relay):
    url = s3.upload(grow(tmp_path, [f"{n}.png" for n in range(8)]))
    listed(url)  # which reads a few by itself, the first time
    together = threading.Barrier(8, timeout=20)
    relay.meddle = lambda _: together.wait()
    assert load(url).account.kept == 8
    assert not together.broken


def test_a_busy_server_and_a_broken_download_are_retried(tmp_path, s3, relay):
    faults = [503, "cut"]
    relay.meddle = lambda _: faults.pop() if faults else None
    assert load(s3.upload(grow(tmp_path, ["1.png"]))).account.kept == 1
    assert not faults


@pytest.mark.parametrize("fault", [403, "cut"])
def test_lasting_network_trouble_raises_instead_of_marking_the_frame(tmp_path, s3, relay, fault):
    relay.meddle = lambda _: fault
    with pytest.raises(SeddError, match=r"1\.png cannot be read \(.*\): check the permissions"):
        load(s3.upload(grow(tmp_path, ["1.png"])))


def test_a_tar_is_not_downloaded_again_while_its_etag_holds(tmp_path, s3, relay):
    folder = grow(tmp_path / "set", ["1.png", "2.png"])
    url = s3.upload(pack(folder, "tar")).rpartition("/")[0]
    downloads = []
    relay.meddle = downloads.append
    assert len(names(url)) == 2
    assert downloads
    downloads.clear()
    assert len(names(url)) == 2
    assert not downloads
    s3.put(f"{url}/set-bare.tar", pack(grow(folder, ["3.png"]), "tar").read_bytes())
    assert len(names(url)) == 3


def test_an_object_in_glacier_is_named_until_it_is_restored(tmp_path, s3):
    url = s3.upload(grow(tmp_path / "set", ["1.png", "2.png"]))
    place = {"Bucket": url.split("/")[2], "Key": "set/2.png"}
    s3.client.put_object(
        **place, Body=(tmp_path / "set/2.png").read_bytes(), StorageClass="GLACIER"
    )
    cold = load(url)
    assert cold.account.unreadable == {"2.png": "in Glacier storage: restore it"}
    s3.client.restore_object(**place, RestoreRequest={"Days": 1})
    restored = load(url)
    assert restored.account.kept == 2
    assert restored.table["stamp"][1] != cold.table["stamp"][1]


def test_an_upload_in_progress_is_seen_for_its_own_batch_only(s3):
    url = s3.bucket()
    s3.put(f"{url}/a/_SUCCESS", b"")
    s3.client.create_multipart_upload(Bucket=url[5:], Key="ab/1.tar")
    waiting = [locate(f"{url}/{key}").has_uploads_in_progress() for key in ("a", "ab", "ab/1.tar")]
    assert waiting == [False, True, True]
    assert locate(url).look_at("a/_SUCCESS").size == 0
    assert locate(url).look_at("ab/_SUCCESS") is None


def test_a_list_may_mix_buckets_and_local_files(tmp_path, s3):
    urls = [s3.upload(grow(tmp_path / name, [f"{name}.png"])) for name in "ab"]
    lines = [f"{urls[0]}/a.png", urls[1], str(grow(tmp_path, ["c.png"]) / "c.png")]
    s3.put(f"{urls[0]}/list.txt", b"a.png\n")
    assert load(lines).account.kept == 3
    assert load(f"{urls[0]}/list.txt").frames["frame"].to_list() == ["a.png"]
