"""A wide, random family of ways to break a picture.

An operator takes float32 RGB values in 0..255, a strength in 0..1 and a generator. What it draws
does not depend on the strength, so one seed gives one fault that gets steadily worse.
"""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from sedd_ops.training.camera import add_grain, as_pixels, jpeg, recode

Operator = Callable[[np.ndarray, float, Generator], np.ndarray]
_CHROMA = np.eye(3) - 1 / 3  # removes a colour's grey part


def damage(
    pixels: np.ndarray, strength: float, seed: int, operators: Sequence[Operator] = ()
) -> np.ndarray:
    """A random one of these operators, or of all; sometimes with grain or a codec after it."""
    rng, operators = np.random.default_rng(seed), operators or OPERATORS
    operator = operators[int(rng.integers(len(operators)))]
    pixels = as_pixels(operator(pixels.astype(np.float32), strength, rng.spawn(1)[0]))
    if rng.random() < 0.15:
        pixels = add_grain(pixels, rng)
    return recode(pixels, rng) if rng.random() < 0.25 else pixels


def _soften(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """A random smoothing kernel, from a streak to a round spot."""
    reach = 2.4 + 6 * strength**2
    y, x = np.mgrid[-15:16, -15:16]
    angle, roundness = rng.uniform(0, np.pi), min(rng.uniform(0.1, 2), 1)
    along = (x * np.cos(angle) + y * np.sin(angle)) / reach
    across = (y * np.cos(angle) - x * np.sin(angle)) / (reach * roundness)
    kernel = np.exp(-(np.hypot(along, across) ** rng.uniform(1.5, 4))) * rng.uniform(1, 2, x.shape)
    return cv2.filter2D(image, -1, kernel / kernel.sum())


def _ring(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """Halos and echoes from a random kernel that keeps flat areas as they are."""
    side = rng.choice([3, 5, 7])
    kernel = rng.normal(size=(side, side))
    kernel[side // 2, side // 2] += rng.uniform(0, 3) * side
    kernel -= kernel.mean()
    return image + 5 * strength * cv2.filter2D(image, -1, kernel / np.linalg.norm(kernel))


def _flatten(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """A rank filter, which wipes out texture and may keep the strong edges sharp."""
    side, pixels = 3 + 2 * int(6 * strength**1.5), as_pixels(image)
    if rng.random() < 0.7:
        flat = cv2.medianBlur(pixels, side)
    else:
        window = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
        flat = cv2.morphologyEx(pixels, int(rng.choice([cv2.MORPH_OPEN, cv2.MORPH_CLOSE])), window)
    detail = image - flat
    edge = rng.choice([255, rng.uniform(15, 60) * (0.3 + strength)])
    return image - detail * np.exp(-((detail / np.float32(edge)) ** 2))


def _resample(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """Down and up again, with a random filter each way."""
    methods = [cv2.INTER_NEAREST, cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_AREA]
    down, up = rng.choice(methods, 2).tolist()
    factors = 1.15 + 7 * strength**2 * np.minimum(rng.uniform(0.2, 3, 2), 1)
    fx, fy = 1 / (np.ceil(factors) if rng.random() < 0.4 else factors)
    small = cv2.resize(image, None, fx=fx, fy=fy, interpolation=down)
    return cv2.resize(small, image.shape[1::-1], interpolation=up)


def _quantise(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """Coarse levels along random colour axes."""
    axes = np.linalg.qr(np.eye(3) + rng.choice([0.02, 1]) * rng.normal(size=(3, 3)))[0]
    step, phase = 5 * 20**strength, rng.random() + rng.choice([0, 0, 0.3]) * rng.normal(size=3)
    return (np.rint(image @ axes / step + phase) - phase) * step @ axes.T


def _compress(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """The blocks of a starved codec."""
    return jpeg(as_pixels(image), round(rng.uniform(14, 22) * 0.15**strength))


def _bend(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """A tone curve through random knots, for all channels or for each."""
    knots = rng.uniform(0, 255, (rng.choice([2, 2, 3, 4, 6]), rng.choice([1, 1, 3])))
    knots = (knots - knots.min()) * rng.uniform(150, 255) / np.ptp(knots) * np.ones(3)
    levels = np.linspace(0, len(knots) - 1, 256)
    curve = np.stack([np.interp(levels, range(len(knots)), channel) for channel in knots.T], axis=1)
    bent = cv2.LUT(as_pixels(image), curve[None].astype(np.float32))
    return image + min(0.3 + 1.2 * strength, 1) * (bent - image)


def _clip(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """Contrast stretched or squeezed about a random level."""
    pivot = np.clip(rng.uniform(-150, 300), 0, 255)
    return pivot + (image - pivot) * (1.5 * 6**strength) ** rng.choice([-1, 1, 1])


def _recolour(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """A random colour matrix that turns hues and, most of the time, leaves greys alone."""
    turn = np.linalg.qr(rng.normal(size=(3, 3)))[0] * rng.choice([-1, 1], 3) * rng.uniform(0.8, 2)
    change = (_CHROMA @ turn - np.eye(3)) @ _CHROMA + rng.choice([0, 0, 0.3]) * np.diag(_tint(rng))
    return cv2.transform(image, np.eye(3) + (0.45 + 0.8 * strength) * change)


def _discolour(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """Colour lost, or channels in the wrong order."""
    order = [[2, 1, 0], [2, 1, 0], [1, 0, 2], [0, 2, 1], [1, 2, 0], [2, 0, 1]][rng.integers(6)]
    grey = np.tile(rng.dirichlet([3, 6, 1.5]), (3, 1))
    wrong = grey if rng.random() < 0.5 else np.eye(3)[order]
    return cv2.transform(image, np.eye(3) + min(0.8 + 0.6 * strength, 1) * (wrong - np.eye(3)))


def _ghost(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """The picture mixed with shifted copies of itself."""
    count, reach = rng.choice([1, 1, 2, 3]), 2 * 25 ** rng.random()
    angles = rng.choice([0, rng.uniform(0, np.pi)]) + rng.choice([0, 1]) * rng.normal(size=count)
    lengths = reach * rng.permutation([1, -1, 2, rng.uniform(-2, 2)])[:count]
    ghosts = []
    for angle, length in zip(angles, lengths, strict=True):
        shift = np.rint([[1, 0, length * np.cos(angle)], [0, 1, length * np.sin(angle)]])
        size = image.shape[1::-1]
        ghosts.append(cv2.warpAffine(image, shift, size, borderMode=cv2.BORDER_REFLECT))
    share = min(0.55 + 0.6 * strength, 1) * count / (count + 1)
    return image + share * (np.mean(ghosts, axis=0) - image)


def _wash_out(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """A dense veil of one colour, from black to white."""
    veil = np.clip(rng.uniform(-120, 330), 0, 255) * np.exp(rng.normal(0, 0.04, 3))
    return image + (0.68 + 0.3 * strength) * (veil - image)


def _facet(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """Flat polygons in the picture's own colours, as when textures fail to load."""
    size, facets = np.array(image.shape[1::-1]), np.empty_like(image)
    facets[:] = image.mean(axis=(0, 1))
    for _ in range(rng.integers(2, 14) * len(image) // image.shape[1]):
        x, y = centre = rng.integers(size)
        box = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * 70 ** rng.uniform(0.4, 1, 2)
        corners = centre + box + rng.normal(0, 10, (4, 2)) * rng.integers(2, size=2)
        colour = image[y, x] * np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.08, 3))
        cv2.fillPoly(facets, [corners.astype(np.int32)], colour.tolist())
    return image + min(0.5 + 1.2 * strength, 1) * (facets - image)


def _pattern(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """Waves or a lattice, from smooth to hard-edged."""
    y, x = np.indices(image.shape[:2], dtype=np.float32)
    angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)]) + rng.normal(0, 0.01)
    wave = np.ones_like(x)
    for turn in (angle, angle + np.pi / 2)[: rng.integers(1, 3)]:
        frequency = np.pi / 32 ** rng.random()
        wave *= np.sin(frequency * (x * np.cos(turn) + y * np.sin(turn)) + rng.uniform(0, 7))
    wave = np.tanh((wave - rng.uniform(0, 0.7)) * 20 ** rng.random())[..., None]
    if rng.random() < 0.5:
        return image + 4 * 30**strength * wave * _tint(rng)
    return image + strength * (wave + 1) / 2 * (rng.uniform(0, 255) * _tint(rng) - image)


def _noise(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """Noise of random grain, from dense to sparse, grey or coloured."""
    field = _field(image, 6 ** max(rng.uniform(-0.7, 1), 0), rng.choice([1, 3]), rng)
    field *= np.abs(field) ** rng.choice([0, 0, 1, 4])
    return image + 7 * 20**strength * field / field.std()


def _displace(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """Pixels fetched from the wrong place: warps, torn rows, ghosts, colour fringes."""
    y, x = np.indices(image.shape[:2], dtype=np.float32)
    shift = _field(image, 60 ** rng.random(), 2, rng) * (0.5 + 6 * strength**2)
    if rng.random() < 0.3:
        shift[:] = shift[:, :1]
    moved = cv2.remap(image, x + shift[..., 0], y + shift[..., 1], 1, None, cv2.BORDER_REFLECT)
    return image + (moved - image) * np.array([(1, 1, 1), (0.5,) * 3, (1, 0, 0)])[rng.integers(3)]


def _repaint(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """The rough shapes of the scene, redrawn in a random palette or ramp."""
    shapes = cv2.medianBlur(as_pixels(image.mean(axis=2)), int(rng.choice([5, 11, 21])))
    palette = rng.uniform(0, 255, (rng.integers(2, 9), rng.choice([1, 3]))) * np.ones(3)
    method = int(rng.choice([cv2.INTER_NEAREST, cv2.INTER_LINEAR]))
    painted = cv2.resize(palette, (3, 256), interpolation=method)[shapes.astype(int)]
    return image + min(0.2 + 1.5 * strength, 1) * (painted - image)


def _collage(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """Hard-edged polygons, textured with stretched and tinted parts of the picture."""
    size, collage = np.array(image.shape[1::-1]), image.copy()
    for _ in range(1 + int(8 * strength)):
        stretch = np.hstack([rng.normal(0, 0.7, (2, 2)), size[:, None] * rng.random((2, 1))])
        flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REFLECT
        texture = cv2.warpAffine(image, stretch, size.tolist(), flags=flags, borderMode=border)
        corners = (size * rng.uniform(-0.3, 1.3, (3, 2))).astype(np.int32)
        cover = cv2.fillConvexPoly(np.zeros(image.shape[:2], np.uint8), corners, 1)
        tint = np.exp(rng.normal(0, 0.3) + rng.normal(0, 0.1, 3))
        collage = np.where(cover[..., None], texture * tint, collage)
    return collage


def _fill(image: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """Holes, up to the whole picture, filled with one colour or a gentle gradient."""
    field = _field(image, rng.uniform(15, 120), 1, rng)
    colour = np.clip(rng.uniform(-80, 300, rng.choice([1, 3])), 0, 255)
    fill = colour + rng.choice([0, 0, 15]) * _field(image, 150, 1, rng)
    return np.where(field <= np.quantile(field, min(1.7 * strength, 1)), fill, image)


def _field(image: np.ndarray, grain: float, channels: int, rng: Generator) -> np.ndarray:
    """Random values over the picture that vary across `grain` pixels."""
    height, width = image.shape[:2]
    coarse = (int(np.ceil(height / grain)), int(np.ceil(width / grain)), channels)
    method = int(rng.choice([cv2.INTER_NEAREST, cv2.INTER_CUBIC]))
    values = rng.standard_normal(coarse, np.float32)
    return np.atleast_3d(cv2.resize(values, (width, height), interpolation=method))


def _tint(rng: Generator) -> np.ndarray:
    return np.ones(3) if rng.random() < 0.6 else rng.uniform(-1, 1.5, 3)


GHOSTING = (_ghost,)
DISCOLOURING = (_discolour, _discolour, _recolour)
FLATTENING = (_quantise, _flatten)
# Lost detail most easily passes for another camera, so it is drawn more often.
OPERATORS: tuple[Operator, ...] = (
    *(_soften, _resample) * 3,
    *(_flatten, _quantise, _clip, _noise) * 2,
    *(_ghost, _discolour, _bend, _recolour, _wash_out, _ring, _pattern, _displace),
    *(_compress, _facet, _repaint, _collage, _fill),
)
