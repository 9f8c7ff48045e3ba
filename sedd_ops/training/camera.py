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


def grade(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another exposure, white balance, contrast and saturation."""
    levels = np.linspace(0, 1, 256)[:, None]
    gains = np.exp(rng.uniform(-0.3, 0.3) + rng.normal(0, 0.05, 3))
    lift = rng.uniform(-0.04, 0.1)
    curve = lift + (1 - lift) * gains * levels ** np.exp(rng.uniform(-0.3, 0.3))
    saturation = np.exp(rng.uniform(-0.55, 0.4))
    graded = cv2.LUT(pixels, as_pixels(255 * curve)[None])
    return cv2.transform(graded, saturation * np.eye(3) + (1 - saturation) / 3)


def demosaic(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The picture as a Bayer sensor would record it."""
    mosaic = pixels[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = pixels[::2, ::2, 0], pixels[1::2, 1::2, 2]
    method = rng.choice([cv2.COLOR_BayerRGGB2RGB, cv2.COLOR_BayerRGGB2RGB_EA])
    return cv2.cvtColor(mosaic, int(method))


def refocus(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A slightly softer or more sharpened picture."""
    soft = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.6, 1.4))
    amount = rng.uniform(-0.8, 1.0)
    return cv2.addWeighted(pixels, 1 + amount, soft, -amount, 0)


def add_grain(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Faint sensor noise, grey or coloured, fine or a little coarse."""
    grain = rng.standard_normal((*pixels.shape[:2], rng.choice([1, 3])), np.float32)
    grain = np.atleast_3d(cv2.GaussianBlur(grain, (0, 0), rng.uniform(0.1, 0.9)))
    return as_pixels(pixels + grain * np.float32(rng.uniform(0.5, 3.5) / grain.std()))


def veil(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Haze, softness, a wrong exposure, faded colour or a cast: each hides signs of rendering."""
    image, amount = pixels.astype(np.float32), rng.uniform(0.25, 0.65)
    match rng.choice(["haze", "haze", "soft", "soft", "dark", "bright", "faded", "cast"]):
        case "haze":
            image += amount * (rng.uniform(130, 245) * np.exp(rng.normal(0, 0.03, 3)) - image)
        case "soft":
            return cv2.GaussianBlur(pixels, (0, 0), 2.8 * amount)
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
