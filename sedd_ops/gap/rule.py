"""What a batch must meet to pass the gate."""

from pydantic import BaseModel, ConfigDict, Field

GATE_VERSION = 2  # part of a stored verdict's key: raise it when the same input is judged otherwise


class GateRule(BaseModel):
    """The gate's limits. With both `max` and `against`, a batch must meet both."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    max: float | None = Field(default=None, ge=0, description="The largest SEDD1 that passes.")
    against: str | None = Field(default=None, description="The baseline's name.")
    tolerance: float = Field(
        default=0.05, ge=0, description="The growth that passes, as a share of the baseline's gap."
    )
    max_excluded: float = Field(
        default=0.25, ge=0, le=1, description="The share of frames that may go unscored."
    )
    max_excluded_jump: float = Field(
        default=0.10, ge=0, le=1, description="How far that share may rise above the baseline's."
    )
    max_broken: float = Field(
        default=0.05, gt=0, le=1, description="The share of grossly broken frames that fails."
    )
    max_missing: float = Field(
        default=0.10, ge=0, le=1, description="The share of baseline scenes that may be absent."
    )
    new_look: bool = Field(
        default=False, description="Accept pictures of another look or a smaller size."
    )


class AppliedRule(GateRule):
    """A rule as its verdict records it, with any keys that a workspace's settings add."""

    model_config = ConfigDict(extra="allow")
