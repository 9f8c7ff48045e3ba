"""Everything between a frame and its Gram vectors."""

from collections.abc import Mapping

import torch
from torch import nn

from sedd_ops.base.hashing import fingerprint
from sedd_ops.style.gram import log_gram, standardised_gram
from sedd_ops.style.trunk import Trunk
from sedd_ops.style.views import DEFAULT_VIEWS, Views

_FORMS = {"log": log_gram, "standardised": standardised_gram}


class Featurizer(nn.Module):
    def __init__(self, trunk: Trunk, views: Views, form: str) -> None:
        super().__init__()
        self.trunk = trunk
        self.views = views
        self.form = form
        self.describe = _FORMS[form]  # the trunk's maps to Gram vectors
        self.id = fingerprint(trunk.id, views.id, form)

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        """(N, 3, size, size) in 0..1 to (N, 2080)."""
        return self.describe(self.trunk(crops))


def default_featurizer(trunk_weights: Mapping[str, torch.Tensor]) -> Featurizer:
    return Featurizer(Trunk(trunk_weights), DEFAULT_VIEWS, "log")
