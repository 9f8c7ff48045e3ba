"""A toy renderer of streets, with the quality settings that a real one would have."""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage import data

HEIGHT, WIDTH = 256, 448
TEXTURES = {"wall": data.brick(), "road": data.gravel(), "green": data.grass()}  # all CC0


@dataclass(frozen=True)
class Quality:
    supersampling: int = 1
    texture: float = 0.0
    colour_levels: int = 256
    camera: bool = False


def render(route: int, step: int, quality: Quality) -> np.ndarray:
    """One view along a route. Every quality draws the same scene."""
    scale, rng = quality.supersampling, np.random.default_rng(route)
    height, width = HEIGHT * scale, WIDTH * scale
    horizon, focal = 0.45 * height, 0.7 * width
    haze = rng.uniform((190, 200, 205), (225, 228, 235))
    fade = np.clip(np.arange(height) / horizon, 0, 1)[:, None, None]
    sky = (1 - fade) * rng.uniform((70, 120, 185), (140, 165, 215)) + fade * haze
    image = np.broadcast_to(sky, (height, width, 3)).astype(np.float32, order="C")

    def face(corners: list[tuple[float, float, float]], colour: object, texture: str) -> None:
        right, up, ahead = np.array(corners).T  # metres
        points = np.stack(
            [width / 2 + focal * right / ahead, horizon + focal * (1.6 - up) / ahead], 1
        )
        mask = cv2.fillPoly(
            np.zeros((height, width), np.uint8), [points.round().astype(np.int32)], (1,)
        )
        left, top, across, down = cv2.boundingRect(mask)
        rows, columns = mask[top : top + down, left : left + across].nonzero()
        rows, columns = rows + top, columns + left
        grain = TEXTURES[texture][(rows * 2 // scale + 31 * step) % 512, columns * 2 // scale % 512]
        lit = np.asarray(colour) * (1 + quality.texture * (grain[:, None] / 120 - 1))
        image[rows, columns] = lit + (haze - lit) * min(ahead.min() / 160, 1)

    def ground(
        left: float, right: float, near: float, far: float, colour: object, kind: str
    ) -> None:
        face([(left, 0, near), (right, 0, near), (right, 0, far), (left, 0, far)], colour, kind)

    ground(-900, 900, 2, 900, rng.uniform((70, 95, 50), (125, 125, 80)), "green")
    ground(-6.5, 6.5, 2, 900, (150, 145, 138), "road")
    ground(-5, 5, 2, 900, np.full(3, rng.uniform(70, 110)), "road")
    for near in np.arange(3 + -2.3 * step % 6, 90, 6):
        ground(-1.6, -1.45, near, near + 3, (225, 222, 205), "road")
    for block in range(14 + step, step - 1, -1):
        for side in (-1, 1):
            lot = np.random.default_rng([route, block, side + 1])
            near, x = 5 + 8 * (block - step) + lot.uniform(0, 2), side * lot.uniform(7, 10)
            top, wall = lot.uniform(4, 13), lot.uniform((120, 95, 80), (215, 180, 160))
            face(
                [(x, 0, near), (x, top, near), (x, top, near + 6), (x, 0, near + 6)],
                0.7 * wall,
                "wall",
            )
            face([(x, 0, near), (x, top, near), (2 * x, top, near), (2 * x, 0, near)], wall, "wall")
            for sill in np.arange(1.2, top - 2, 2.6):
                for a in (1.12 * x, 1.42 * x, 1.72 * x):
                    b, lintel = a + side * 1.2, sill + 1.4
                    pane = [(a, sill, near), (a, lintel, near), (b, lintel, near), (b, sill, near)]
                    face(pane, lot.uniform(0.6, 1.3) * np.array((55, 68, 85)), "green")

    image = cv2.resize(image, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA).astype(np.float32)
    if quality.camera:
        noise = np.random.default_rng([route, step]).normal(0, 2, image.shape)
        image = (cv2.GaussianBlur(image, (0, 0), 0.45) + noise).astype(np.float32)
    level = 255 / (quality.colour_levels - 1)
    return np.clip(np.rint(image / level) * level, 0, 255).astype(np.uint8)
