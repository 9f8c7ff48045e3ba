"""Bytes to RGB pixels."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image


class UnreadableFrame(Exception):
    """The bytes are not a whole image. The message says why, in a few words."""


@dataclass(frozen=True)
class Decoded:
    pixels: np.ndarray  # uint8 (height, width, 3), RGB; may be a view
    codec: str


def decode(content: bytes | np.ndarray) -> Decoded:
    if isinstance(content, np.ndarray):
        return Decoded(content, "video")
    try:
        image = Image.open(io.BytesIO(content))
        return Decoded(np.asarray(image.convert("RGB")), str(image.format).lower())
    except Exception as error:
        raise UnreadableFrame(str(error)) from None
