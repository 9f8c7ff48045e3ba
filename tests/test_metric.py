import json
import pickle
import socket
import subprocess
import sys

import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset
from torchmetrics import MetricCollection

from sedd_ops import SeddError, SeddLoss, SeddMetric, compare
from tests.test_loss import batch_of

RANK = """
import json, sys, torch
from sedd_ops import SeddMetric
rank, (port, file, folder) = int(sys.argv[1]), sys.argv[2:]
torch.distributed.init_process_group("gloo", f"tcp://127.0.0.1:{port}", rank=rank, world_size=2)
real, images = torch.load(file)
found = []
for metric, cut in ((SeddMetric(real[rank::2]), 5), (SeddMetric(folder), 0)):
    if len(own := (images[:cut], images[cut:])[rank]):
        metric.update(own)
    found.append({name: score.item() for name, score in metric.compute().items()})
print(json.dumps(found))
"""


def scores(metric):
    return {name: score.item() for name, score in metric.compute().items()}


@pytest.fixture(scope="module")
def images(footage):
    """Real images and renders."""
    return batch_of(footage / "real")[0][::2], batch_of(footage / "flat")[0]


def test_a_folder_and_a_frozen_file_give_the_pipelines_score(footage, workspace, tmp_path):
    renders, names = batch_of(footage / "flat")
    workspace.freeze(tmp_path / "real.sedd")
    for real in (footage / "real", tmp_path / "real.sedd"):
        metric = SeddMetric(real)
        metric.update(renders[:5], names=names[:5])
        metric.update((255 * renders[5:]).round().byte(), names=names[5:])
        gap = compare(real, footage / "flat")["flat"].gap
        assert scores(metric) == pytest.approx({"sedd1": gap.sedd1, "sedd2": gap.sedd2}, rel=0.02)


def test_real_images_may_come_first_or_as_for_fid_and_batches_do_not_matter(images):
    real, renders = images
    first = SeddMetric(DataLoader(TensorDataset(real, torch.zeros(len(real))), batch_size=4))
    first.update(renders)
    expected = scores(first)
    first.reset()
    near = first(real[:6] * 0.99)
    assert near["sedd1"] < expected["sedd1"] / 2

    later = MetricCollection({"gap": SeddMetric()})
    for batch in (255 * renders).round().byte().flip(0).split(5):
        later.update(batch, real=False)
    later.update(real, real=True)
    assert scores(later) == pytest.approx(expected, rel=1e-3)
    later.reset()
    later.update(renders, real=False)
    with pytest.raises(SeddError, match="real=True"):
        later.compute()


def test_two_processes_give_the_score_of_one_even_if_one_saw_nothing(
    footage, images, tmp_path, monkeypatch
):
    torch.save(images, tmp_path / "images.pt")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_nameindex()[0][1])  # the loopback
    commands = (
        [sys.executable, "-c", RANK, rank, str(port), tmp_path / "images.pt", footage / "real"]
        for rank in "01"
    )
    ranks = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
    try:
        printed = [rank.communicate(timeout=240)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    expected = []
    for real in (images[0], footage / "real"):
        alone = pickle.loads(pickle.dumps(SeddMetric(real).clone()))  # as a spawned trainer does
        alone.update(images[1])
        expected.append(pytest.approx(scores(alone), rel=1e-3))
    for text in printed:
        assert json.loads(text.splitlines()[-1]) == expected


def test_the_metric_and_the_loss_take_only_bytes_and_floats_from_0_to_1(workspace, tmp_path):
    workspace.freeze(tmp_path / "real.sedd")
    loss, metric = SeddLoss.from_frozen(tmp_path / "real.sedd"), SeddMetric(tmp_path / "real.sedd")
    pixels = torch.randint(256, (2, 3, 99, 99), generator=torch.Generator().manual_seed(0))
    names = ["a.png", "b.png"]
    assert loss(pixels.byte(), names) == pytest.approx(loss(pixels / 255, names))
    refused = (
        pixels / 127.5 - 1,
        pixels.float(),
        pixels,
        pixels * torch.nan,
        pixels.byte().permute(0, 2, 3, 1),
        pixels.byte()[0],
        pixels.byte()[:0],
        pixels.byte().numpy(),
    )
    for wrong in refused:
        for take in (loss, metric.update):
            with pytest.raises(SeddError, match="as uint8 or as floats from 0 to 1"):
                take(wrong)
    with pytest.raises(SeddError, match="at least 2 images"):
        metric.compute()
