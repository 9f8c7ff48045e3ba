"""How a model is trained: the [training] table of sedd.toml."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

RECIPE_VERSION = 1  # raise it when the same settings and frames would give another model


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    recipe: Literal["default", "paper"] = "default"
    seed: int = Field(0, ge=0, lt=2**32)
    start: Literal["starter", "scratch"] = Field(
        "starter", description="Where the default recipe's head starts. `paper` ignores it."
    )
    epochs: int | None = Field(None, ge=1, description="Unset: the recipe's own number.")
    temperature: float | None = Field(None, gt=0, description="Of the contrastive loss.")
    contrastive_weight: float | None = Field(None, ge=0, description="0 switches that loss off.")
    center_weight: float | None = Field(None, ge=0, description="0 switches that loss off.")
