import threading

import pytest

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.reading import read_frames
from sedd_ops.datasets.source import Source
from sedd_ops.datasets.storage.locations import LocationMissing, location_stamp
from tests.datasets.test_containers import LITTER, ODD_NAMES, essence
from tests.datasets.trees import film, grow, listed, load, names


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
    before, stamp = listed(url).frames, location_stamp(url)
    s3.put(f"{url}/1.png", bytes(before["size"][0]))
    assert listed(url).frames["stamp"][0] != before["stamp"][0]
    assert location_stamp(url)[0] != stamp[0]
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
    together = threading.Barrier(8, timeout=20)
    relay.meddle = lambda _: together.wait()
    assert load(s3.upload(grow(tmp_path, [f"{n}.png" for n in range(8)]))).account.kept == 8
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
