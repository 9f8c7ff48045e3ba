"""Camera errors to plant in real frames. They share no code with the fixes that undo them."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image, ImageEnhance


def _scaled(factors: object, image: Image.Image) -> Image.Image:
    return Image.fromarray(
        np.clip(np.asarray(image) * np.asarray(factors), 0, 255).astype(np.uint8)
    )


def _vignetted(corner: float, image: Image.Image) -> Image.Image:
    down, across = np.ogrid[-1 : 1 : image.height * 1j, -1 : 1 : image.width * 1j]
    return _scaled((corner ** ((down**2 + across**2) / 2))[..., None], image)


# By the fix that should come first.
ERRORS: dict[str, dict[str, Callable[[Image.Image], Image.Image]]] = {
    "exposure": {"x0.6": partial(_scaled, 0.6), "x1.5": partial(_scaled, 1.5)},
    "white_balance": {
        "warm": partial(_scaled, (1.2, 1, 0.8)),
        "cold": partial(_scaled, (0.8, 1, 1.2)),
        "green": partial(_scaled, (0.9, 1.12, 0.9)),
    },
    "contrast": {
        "x0.6": lambda image: ImageEnhance.Contrast(image).enhance(0.6),
        "x1.5": lambda image: ImageEnhance.Contrast(image).enhance(1.5),
    },
    "saturation": {
        "x0.4": lambda image: ImageEnhance.Color(image).enhance(0.4),
        "x1.8": lambda image: ImageEnhance.Color(image).enhance(1.8),
    },
    "vignetting": {"corners x0.35": partial(_vignetted, 0.35)},
}
