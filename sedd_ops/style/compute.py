"""Where and how extraction runs. None of it changes a score beyond the stated precision."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from sedd_ops.base.parallel import usable_cores


class Compute(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    threads: PositiveInt | None = None
    batch_frames: PositiveInt | None = None
    shard_frames: Annotated[int, Field(ge=2)] = 512
    dask_scheduler: str | None = None

    @property
    def thread_count(self) -> int:
        return self.threads or usable_cores()
