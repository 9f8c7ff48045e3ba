"""The rates of a plain PyTorch loop and of FID's network. Each runs in a process of its own."""

from functools import partial
from multiprocessing import set_start_method
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.models import resnet18
from torchvision.transforms.functional import normalize

from benchmarks.fid import extract_features, load_network
from benchmarks.measuring import seconds
from sedd_ops.style.gram import EIGENVALUE_FLOOR
from sedd_ops.style.model import StyleModel
from sedd_ops.style.trunk import IMAGENET_MEAN, IMAGENET_STD
from sedd_ops.style.views import view_seed
from sedd_ops.style.weights import load_resnet_weights


def loop_rate(files: list[Path], model_file: bytes) -> tuple[float, np.ndarray]:
    """Frames per second in the better of two runs, and the embeddings."""
    resnet = resnet18().eval()
    resnet.load_state_dict(load_resnet_weights())
    trunk = torch.nn.Sequential(*list(resnet.children())[:5])
    model = StyleModel.from_bytes(model_file)
    embeddings = {}

    def loop() -> None:
        for file in files:
            embeddings[file] = _embed(file, trunk, model)

    return len(files) / min(seconds(loop) for _ in range(2)), np.stack(list(embeddings.values()))


@torch.no_grad()
def _embed(file: Path, trunk: torch.nn.Module, model: StyleModel) -> np.ndarray:
    """The method as one would first write it: PIL, eager float32 and `eigh`, on all cores."""
    pixels = np.asarray(Image.open(file).convert("RGB"))
    crops = torch.from_numpy(model.featurizer.views.cut(pixels, view_seed(file.name)))
    images = crops.permute(0, 3, 1, 2).contiguous() / 255
    maps = trunk(normalize(images, IMAGENET_MEAN, IMAGENET_STD)).flatten(2)
    gram = maps @ maps.mT
    values, vectors = torch.linalg.eigh(gram)
    logs = (values / values.sum(dim=1, keepdim=True) + EIGENVALUE_FLOOR).log()
    rows, columns = torch.triu_indices(64, 64)
    grams = ((vectors * logs[:, None]) @ vectors.mT)[:, rows, columns]
    return model.head(grams).mean(dim=0).numpy()


def fid_rate(weights: Path, folder: Path, count: int) -> float:
    """Frames per second in the better of two runs."""
    set_start_method("fork", force=True)  # as its data loader's workers usually start
    run = partial(extract_features, load_network(weights), weights, folder)
    return count / min(seconds(run) for _ in range(2))
