"""Where the starter's files lie. Importing this does not import torch."""

from pathlib import Path

STARTER_HEAD = Path(__file__).with_name("head.safetensors")
STARTER_SOURCES = Path(__file__).with_name("sources.csv")
