"""The `paper` recipe: the trunk and a wide head, tuned on pixels with the published settings."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import islice

import numpy as np
import torch
from pytorch_metric_learning.distances import CosineSimilarity
from pytorch_metric_learning.losses import NTXentLoss
from pytorch_metric_learning.miners import BatchHardMiner
from torch import nn
from torch.nn import functional
from torchvision.models import resnet18
from torchvision.transforms.functional import normalize

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.reading import read_pixels
from sedd_ops.style import EMBEDDING_VALUES
from sedd_ops.style.engine import choose_device
from sedd_ops.style.featurizer import Featurizer
from sedd_ops.style.gram import standardised_gram
from sedd_ops.style.head import PaperHead
from sedd_ops.style.store import FeatureStore
from sedd_ops.style.trunk import IMAGENET_MEAN, IMAGENET_STD, Trunk
from sedd_ops.style.views import PAPER_VIEWS
from sedd_ops.training.counterparts import counterpart_batches
from sedd_ops.training.loop import Trained
from sedd_ops.training.memory import CrossBatchMemory
from sedd_ops.training.recipe import Recipe


@dataclass(frozen=True)
class PaperSettings:
    epochs: int = 4
    temperature: float = 0.015
    contrastive_weight: float = 1.0
    center_weight: float = 0.5
    memory_batches: int = 100
    learning_rate: float = 5e-5
    momentum: float = 0.9
    weight_decay: float = 1e-4
    center_rate: float = 10.0
    center_decay: float = 0.9


class PaperTrainer:
    optimizer: torch.optim.Optimizer
    schedule: torch.optim.lr_scheduler.LRScheduler

    def __init__(
        self, datasets: Sequence[Dataset], labels: list[int], recipe: Recipe, store: FeatureStore
    ) -> None:
        self.settings = settings = PaperSettings(**recipe.overrides)
        self.datasets = [dataset.with_frames(dataset.frames) for dataset in datasets]
        self.device = choose_device(store.compute.device)
        self.labels = torch.tensor(labels, device=self.device)
        self.rng = np.random.default_rng(recipe.seed)
        self.batches = counterpart_batches([d.table for d in self.datasets], self.rng)
        # An epoch is cut into equal memories, so that none is too small to mine.
        epoch = max(len(dataset.table) for dataset in self.datasets)
        updates_an_epoch = math.ceil(epoch / settings.memory_batches)
        self.memory_batches = max(math.ceil(epoch / updates_an_epoch), 2)
        self.updates = settings.epochs * updates_an_epoch

        self.resnet = resnet = resnet18()
        resnet.load_state_dict(store.featurizer.trunk.weights, strict=False)
        layers = (resnet.conv1, resnet.bn1, resnet.relu, resnet.maxpool, resnet.layer1)
        self.trunk = nn.Sequential(*layers).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.head = PaperHead().to(self.device)
        self.centres = nn.Parameter(torch.randn(max(labels) + 1, EMBEDDING_VALUES).to(self.device))
        network = {
            "params": [*self.trunk.parameters(), *self.head.parameters()],
            "lr": settings.learning_rate,
            "momentum": settings.momentum,
            "weight_decay": settings.weight_decay,
        }
        self.optimizer = torch.optim.SGD(
            [network, {"params": [self.centres], "lr": settings.center_rate}]
        )
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimizer, [lambda _: 1.0, lambda update: settings.center_decay**update]
        )

    def backpropagate(self) -> dict[str, torch.Tensor]:
        memory = CrossBatchMemory(self._embed, self._read_batches())
        labels = self.labels.repeat(self.memory_batches)
        losses = paper_losses(memory.embeddings, labels, self.centres, self.settings)
        memory.backward(losses["contrastive"] + losses["center"])
        self.latest = (memory.embeddings.detach().cpu(), labels.cpu())
        return losses

    def result(self) -> Trained:
        featurizer = Featurizer(Trunk(self.resnet.state_dict()), PAPER_VIEWS, "standardised")
        return Trained(featurizer, self.head.cpu(), asdict(self.settings), *self.latest)

    def _embed(self, crops: torch.Tensor) -> torch.Tensor:
        images = crops.to(self.device).permute(0, 3, 1, 2) / 255
        return self.head(
            standardised_gram(self.trunk(normalize(images, IMAGENET_MEAN, IMAGENET_STD)))
        )

    def _read_batches(self) -> list[torch.Tensor]:
        """A memory's worth of uint8 batches (datasets, 224, 224, 3)."""
        rows = np.array(list(islice(self.batches, self.memory_batches)))  # (batches, datasets)
        seeds = self.rng.integers(2**63, size=len(rows)).tolist()  # counterparts share a view
        columns = [_read_crops(d, rows[:, n], seeds) for n, d in enumerate(self.datasets)]
        return list(torch.from_numpy(np.stack(columns, axis=1)))


def paper_losses(
    embeddings: torch.Tensor, labels: torch.Tensor, centres: torch.Tensor, settings: PaperSettings
) -> dict[str, torch.Tensor]:
    """The two terms of equation 10."""
    hardest = BatchHardMiner(distance=CosineSimilarity())(embeddings, labels)
    contrastive = NTXentLoss(settings.temperature)(embeddings, labels, hardest)
    # A product with one-hot rows, unlike indexing, has a deterministic gradient on a GPU.
    own_centres = functional.one_hot(labels, len(centres)).float() @ centres
    return {
        "contrastive": settings.contrastive_weight * contrastive,
        "center": settings.center_weight * functional.mse_loss(embeddings, own_centres),
    }


def _read_crops(dataset: Dataset, rows: np.ndarray, seeds: list[int]) -> np.ndarray:
    """A crop near the middle of each row's frame, flipped at random both ways."""
    names = dataset.table["frame"].gather(rows).to_numpy()
    crops = np.empty((len(rows), PAPER_VIEWS.size, PAPER_VIEWS.size, 3), np.uint8)
    for name, pixels in read_pixels(dataset.source, dataset.table[np.unique(rows)]):
        for place in np.flatnonzero(names == name):
            down, across = np.random.default_rng([seeds[place], 1]).choice([1, -1], 2)
            crops[place] = PAPER_VIEWS.cut(pixels, seeds[place])[0, ::down, ::across]
    return crops
