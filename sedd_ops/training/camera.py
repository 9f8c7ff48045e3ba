"""Changes that leave footage as real, or as rendered, as it was: grading, optics, size, codec.

Each takes and returns uint8 RGB pixels (height, width, 3).
"""

import cv2
import numpy as np

_RESIZERS = (cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4)


def as_pixels(values: np.ndarray) -> np.ndarray:
    return np.rint(np.clip(values, 0, 255)).astype(np.uint8)


def jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    content = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(content, cv2.IMREAD_COLOR_RGB))


def h264(pixels: np.ndarray, crf: int) -> np.ndarray:
    """The pixels after a round trip through an H.264 key frame."""
    import av

    height, width = pixels.shape[:2]
    even = np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], mode="edge")
    encoder = av.CodecContext.create("libx264", "w")
    encoder.height, encoder.width = even.shape[:2]
    encoder.pix_fmt, encoder.thread_count = "yuv420p", 1
    encoder.options = {"crf": str(crf), "preset": "veryfast"}
    packets = [*encoder.encode(av.VideoFrame.from_ndarray(even, "rgb24")), *encoder.encode(None)]
    decoder = av.CodecContext.create("h264", "r")
    (frame,) = (frame for packet in [*packets, None] for frame in decoder.decode(packet))
    return frame.to_ndarray(format="rgb24")[:height, :width]


def recode(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.5:
        return jpeg(pixels, int(rng.integers(50, 96)))
    return h264(pixels, int(rng.integers(18, 32)))


def resize(pixels: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    method = _RESIZERS[rng.integers(len(_RESIZERS))]
    if scale < 1 and rng.random() < 0.6:  # some libraries filter before they shrink, some do not
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.3, 0.45) / scale)
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=method)


def shrink(pixels: np.ndarray, width: int) -> np.ndarray:
    """The picture at no more than this width."""
    if pixels.shape[1] <= width:
        return pixels
    height = max(len(pixels) * width // pixels.shape[1], 1)
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)


def sample(pixels: np.ndarray, width: int, rng: np.random.Generator) -> np.ndarray:
    """The picture at no more than this width, from one sample a pixel up to all that it covers."""
    scale = min(width / pixels.shape[1], 1)
    size = [max(round(scale * side), 1) for side in pixels.shape[1::-1]]
    samples = int(rng.choice([1, 1, 2, 4]))
    points = cv2.resize(pixels, [samples * side for side in size], interpolation=cv2.INTER_LINEAR)
    return cv2.resize(points, size, interpolation=cv2.INTER_AREA)


def grade(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another exposure, white balance, contrast and saturation."""
    levels = np.linspace(0, 1, 256)[:, None]
    gains = np.exp(rng.uniform(-0.3, 0.3) + rng.normal(0, 0.05, 3))
    lift = rng.uniform(-0.04, 0.1)
    curve = lift + (1 - lift) * gains * levels ** np.exp(rng.uniform(-0.3, 0.3))
    saturation = np.exp(rng.uniform(-0.55, 0.4))
    graded = cv2.LUT(pixels, as_pixels(255 * curve)[None])
    return cv2.transform(graded, saturation * np.eye(3) + (1 - saturation) / 3)


def raw_sensor(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A Bayer sensor without denoising: colour fringes, coloured noise and sharpening's halos."""
    red, green, blue = cv2.split(cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.1, 1.2)))
    size, fringe = green.shape[::-1], rng.normal(0, 0.6, (2, 1))
    red, blue = (
        cv2.warpAffine(plane, np.hstack([np.eye(2), shift]), size, borderMode=cv2.BORDER_REFLECT)
        for plane, shift in ((red, fringe), (blue, fringe * rng.uniform(-1, 1)))
    )
    mosaic = green.astype(np.float32)
    mosaic[::2, ::2], mosaic[1::2, 1::2] = red[::2, ::2], blue[1::2, 1::2]
    mosaic += rng.uniform(0, 5) * rng.standard_normal(mosaic.shape, np.float32)
    method = rng.choice([cv2.COLOR_BayerRGGB2RGB, cv2.COLOR_BayerRGGB2RGB_EA])
    return _unsharp(cv2.cvtColor(as_pixels(mosaic), int(method)), rng.uniform(0, 2), rng)


def refocus(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A slightly softer or more sharpened picture."""
    return _unsharp(pixels, rng.uniform(-0.8, 1.0), rng)


def _unsharp(pixels: np.ndarray, amount: float, rng: np.random.Generator) -> np.ndarray:
    soft = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.6, 1.6))
    return cv2.addWeighted(pixels, 1 + amount, soft, -amount, 0)


def add_grain(pixels: np.ndarray, rng: np.random.Generator, most: float = 3.5) -> np.ndarray:
    """Faint sensor noise, grey or coloured, fine or a little coarse."""
    grain = rng.standard_normal((*pixels.shape[:2], rng.choice([1, 3])), np.float32)
    grain = np.atleast_3d(cv2.GaussianBlur(grain, (0, 0), rng.uniform(0.1, 0.9)))
    return as_pixels(pixels + grain * np.float32(rng.uniform(0.5, most) / grain.std()))


def soften(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A blur that hides signs of rendering, and that a poor lens might also give."""
    return cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.65, 1.6))


def veil(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Haze, fog, a wrong exposure, faded colour or a cast: each hides signs of rendering."""
    image, amount = pixels.astype(np.float32), rng.uniform(0.25, 0.65)
    match rng.choice(["haze", "haze", "fog", "fog", "dark", "bright", "faded", "cast"]):
        case "haze":
            image += amount * (rng.uniform(130, 245) * np.exp(rng.normal(0, 0.03, 3)) - image)
        case "fog":  # in places so dense that nothing shows
            density = _patches(pixels, rng.uniform(80, 200), rng.uniform(-0.3, 0.6), rng)
            image += np.maximum(density, amount / 2)[..., None] * (rng.uniform(100, 255) - image)
        case "dark":
            image *= 1 - amount
        case "bright":
            image /= 1 - 0.8 * amount
        case "faded":
            image += 1.4 * amount * (image.mean(axis=2, keepdims=True) - image)
        case _:
            warmth = rng.choice([-1, 1]) * np.array([1, rng.normal(0, 0.4), -1])
            image *= np.exp(0.4 * amount * warmth)
    return as_pixels(image)


def poor_sight(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Drops on the glass or motion blur, over much of the picture, before the sensor's noise."""
    if rng.random() < 0.5:
        sharp = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.5, 1.5))
        blurred = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(3, 8))
    else:
        end = np.rint(rng.normal(0, [4, 2.5]).clip(-10, 10)).astype(int)
        streak = cv2.line(np.zeros((21, 21), np.uint8), 10 - end, 10 + end, 255, 1, cv2.LINE_AA)
        sharp, blurred = pixels, cv2.filter2D(pixels, -1, streak / streak.sum())
    share = _patches(pixels, rng.uniform(30, 160), rng.uniform(0, 1.5), rng)
    seen = cv2.blendLinear(blurred, sharp, share, 1 - share)
    seen = veil(seen, rng) if rng.random() < 0.4 else seen
    seen = raw_sensor(seen, rng) if rng.random() < 0.35 else add_grain(seen, rng, most=1.5)
    return recode(seen, rng) if rng.random() < 0.35 else seen


def _patches(pixels: np.ndarray, size: float, level: float, rng: np.random.Generator) -> np.ndarray:
    """A smooth random map from 0 to 1, which lies around `level` before it is clipped."""
    coarse = np.ceil(np.divide(pixels.shape[:2], size)).astype(int)
    values = rng.standard_normal(coarse, np.float32) + np.float32(level)
    return cv2.resize(values, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC).clip(0, 1)
