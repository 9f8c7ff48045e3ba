"""The model that ships with the package. Importing this does not import torch."""

from pathlib import Path

from sedd_ops.base.hashing import checksum

STARTER_HEAD = Path(__file__).with_name("head.safetensors")
STARTER_SOURCES = Path(__file__).with_name("sources.csv")


def starter_checksum() -> str:
    """Changes whenever the shipped weights do."""
    return checksum(STARTER_HEAD.read_bytes())
