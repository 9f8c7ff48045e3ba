"""How a model is trained: the [training] table of sedd.toml."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

RECIPE_VERSION = 5  # raise it when the same settings and frames would give another model


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    recipe: Literal["default", "paper"] = "default"
    seed: int = Field(0, ge=0, lt=2**32)
    start: Literal["starter", "scratch"] = Field(
        "starter", description="Where the default recipe's head starts. `paper` ignores it."
    )
    epochs: int | None = Field(None, ge=1, description="Unset: the recipe's own number.")
    temperature: float | None = Field(None, gt=0, description="Of the paper's contrastive loss.")
    contrastive_weight: float | None = Field(None, ge=0, description="The paper's; 0 is off.")
    center_weight: float | None = Field(None, ge=0, description="The paper's; 0 is off.")

    @model_validator(mode="after")
    def _needs_a_loss(self) -> "Recipe":
        if self.contrastive_weight == self.center_weight == 0:
            raise ValueError("contrastive_weight and center_weight are both 0: keep one loss on")
        return self

    @property
    def overrides(self) -> dict[str, Any]:
        """The values that replace the recipe's own."""
        return self.model_dump(exclude={"recipe", "seed", "start"}, exclude_none=True)

    @property
    def unused(self) -> list[str]:
        """The settings that were given and that this recipe and start have no use for."""
        if self.recipe == "paper":
            return []
        return [name for name in self.overrides if name != "epochs" or self.start == "starter"]
