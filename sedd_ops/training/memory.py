"""The paper's cross-batch memory: many small batches that are mined and scored as one."""

from collections.abc import Callable, Sequence

import torch


class CrossBatchMemory:
    """Holds the embeddings of several batches and none of their activations.

    The activations of 100 batches would fill tens of gigabytes. Each batch is instead embedded a
    second time when its share of the gradient is known, which gives the same gradient exactly.
    """

    def __init__(
        self, embed: Callable[[torch.Tensor], torch.Tensor], batches: Sequence[torch.Tensor]
    ) -> None:
        self._embed, self._batches = embed, batches
        with torch.no_grad():
            self.embeddings = torch.cat([embed(batch) for batch in batches])
        self.embeddings.requires_grad_()

    def backward(self, loss: torch.Tensor) -> None:
        """Backpropagate a loss of `embeddings` all the way to the network's parameters."""
        loss.backward()
        assert self.embeddings.grad is not None
        shares = self.embeddings.grad.split([len(batch) for batch in self._batches])
        for batch, share in zip(self._batches, shares, strict=True):
            self._embed(batch).backward(share)
