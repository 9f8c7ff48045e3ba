"""A model and its reference in one file: all that scoring needs, with no footage or pickle."""

import io
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import polars as pl
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import write_atomically
from sedd_ops.base.hashing import checksum, fingerprint
from sedd_ops.gap.pictures import Look
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.sets import EmbeddedSet

FROZEN_FORMAT = 1
_HEADER = "sedd_frozen"
_COLUMNS = ("frame", "drive", "index", "camera", "condition", "checksum", "blank")


@dataclass(frozen=True)
class Frozen:
    model: bytes
    model_version: str
    reference: Reference
    reference_version: str

    def save(self, path: Path) -> None:
        arrays = {"model": np.frombuffer(self.model, np.uint8)}
        for number, part in enumerate(self.reference.sets):
            part.frames.select(_COLUMNS).write_parquet(table := io.BytesIO())
            arrays[f"frames.{number}"] = np.frombuffer(table.getvalue(), np.uint8)
            arrays[f"embeddings.{number}"] = np.ascontiguousarray(part.embeddings)
        floor, look = self.reference.floor, self.reference.look
        facts = {
            "model_version": self.model_version,
            "reference_version": self.reference_version,
            "names": [part.name for part in self.reference.sets],
            "bandwidth": self.reference.bandwidth,
            "optimism": self.reference.optimism,
            "floor": floor.as_dict() if floor else None,
            "look": asdict(look) if look else None,
        }
        header = {"format": FROZEN_FORMAT, "digest": _digest(arrays, facts), "facts": facts}
        write_atomically(path, save(arrays, {_HEADER: json.dumps(header)}))

    @classmethod
    def load(cls, path: Path) -> "Frozen":
        damaged = SeddError(f"{path} is not a whole frozen file: write it with `sedd freeze`.")
        try:
            with safe_open(path, "numpy") as file:
                header = json.loads(file.metadata()[_HEADER])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if header["format"] > FROZEN_FORMAT:
                raise SeddError(f"{path} was frozen by a later SEDD: upgrade SEDD.")
            if header["digest"] != _digest(arrays, facts := header["facts"]):
                raise damaged
        except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise damaged from error
        parts = [
            EmbeddedSet(
                name,
                pl.read_parquet(arrays[f"frames.{number}"].tobytes()),
                arrays[f"embeddings.{number}"],
            )
            for number, name in enumerate(facts["names"])
        ]
        look = Look(**facts["look"]) if facts.get("look") else None
        return cls(
            arrays["model"].tobytes(),
            facts["model_version"],
            Reference(parts, facts["bandwidth"], look=look, optimism=facts.get("optimism", 0.0)),
            facts["reference_version"],
        )


def is_frozen(location: str) -> bool:
    """Judged by its first bytes, so that the file may have any name."""
    path = Path(location).expanduser()
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _HEADER.encode() in file.read(64)


def _digest(arrays: dict[str, np.ndarray], facts: dict[str, object]) -> str:
    return fingerprint(facts, {name: checksum(array.tobytes()) for name, array in arrays.items()})
