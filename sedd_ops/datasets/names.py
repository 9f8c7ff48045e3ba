"""What the names of folders and files say about the pictures in them.

Names are read as templates, in which `#` stands for a number or an id and `*` for a rare word.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import polars as pl

# Kinds of pictures that are not photos. The first words mean nothing else. The second are also
# ordinary names of drives (`normal`, `occlusion`), and count only with other evidence.
_PASSES = {
    "depth": ("z?depths?|disparity|disp", "distance|mist|z"),
    "mask": (
        "(?:bit)?masks?|labels?|annotations?|gt|groundtruth|(?:sem|ins|inst|pan)?seg"
        "|segmentations?|semantics?|instances?|panoptic|stencil|colou?rmaps|cryptomatte",
        "class|ids?|objectids?|labell?ed|segmented|matte|alpha",
    ),
    "normals": ("normals|worldnormal", "normal"),
    "flow": ("(?:optical|scene)?flow|motionvectors?", "velocity|motion|vector"),
    "render pass": (
        "albedo|basecolou?r|gbuffers?",
        "scenecolou?r|subsurface|metallic|specular|roughness|diffuse|emissive|emission|opacity"
        "|lighting|unlit|occlusion|ao|shadows?|reflections?|reflectance|irradiance|position",
    ),
    "radar or lidar": ("radar|lidar|velodyne", "polar|cartesian"),
    "overlay": (
        "overlays?|annotated|bbox(?:es)?|visuali[sz]ations?",
        "an+ot|box(?:es)?|vis|viz|visuali[sz]ed|debug|preds?|predictions?|detections?|drawn",
    ),
    "preview": ("previews?|thumbnails?|thumbs?", "poster|proxy|small|lowres"),
}
_PHOTO = "rgba?|colou?r|images?|imgs?|frames|photos"
PHOTO_FOLDER = f"(?:(?:{_PHOTO})[-_. ]?)+"
_ALSO_PHOTO = "frame|final|beauty|combined"  # in the names of files, but no reason to skip a folder
_CAMERA = "cam|[ck]amera"
_AHEAD = "front|frontal|forward|fwd|cent(?:er|re)|middle|ahead"
_ASIDE = "left|right|rear|back|side|top|topdown|bev|birds?eye|birdview|interior|cabin|chase"
_LENS = "wide|narrow|tele|telephoto|fisheye|ir|thermal|repeater|pillar"
_RIG = f"{_LENS}|main|stereo|mono|ring|zed|view|sensor|cross|down|mid|long|range|medium|fov|mm"
_FILLER = "data|raw|rect|rectified|undist|undistorted|distorted|blur|compressed|png|jpe?g"
_QUALIFIER = (
    "maps?|optical|backward|class|ids?|train|log|vis|viz|colou?ri[sz]ed|cityscapes|palette|bit|v"
    "|scene|world|ground|truth|g|base|motion|vectors?|buffers?"
)
# What dashcams and rigs write for a direction, as in `120000_F.MP4`, `CAM_L0` or `fcamera`.
_SHORT_AHEAD = "[nep]?f|f[vh]|fcamera"
_SHORT_ASIDE = "[nep]?r|[lbi]|[frs][lr]|r[vh]|mv[lr]|[deq]camera"

# Directions, from the likeliest to be scored. Of a stereo pair, datasets label the left camera.
FRONT, UNTOLD, LEFT, RIGHT, OTHER = range(5)

_TOKEN = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+|\d+|[#*]")
_ID = (
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{24,}"
    r"|[A-Za-z0-9]*(?:\d[A-Za-z]{1,3}){3}\d[A-Za-z0-9]*"
)
_HEX_ID = r"(^|[^A-Za-z0-9])[0-9a-f]{8,}([^A-Za-z0-9]|$)"
CAMERA_NUMBER = r"(?i:cam(?:era)?[-_ ]?[flrb]?)\d\d?"
SENSOR_NUMBER = rf"{CAMERA_NUMBER}|(?i:(?:image|img|rgb|view|sensor)[-_ ]?)\d\d?"


@dataclass(frozen=True)
class Camera:
    """The part of a name that may be a camera's, as `rgb_front` is of `Town01_rgb_front`."""

    template: str
    rest: str  # the letters of the name around it
    is_certain: bool  # or else it takes other cameras beside it to tell


@dataclass(frozen=True)
class Name:
    words: frozenset[str]
    kind: str | None  # the pass that it mentions
    is_pass: bool  # it says nothing else, as `semseg_front` does and `depth_of_field` does not
    says_photo: bool
    is_photo_folder: bool  # `rgb`, `images`: no drive is called so
    is_filler: bool  # `data_rect`, `cameras`: nor so, next to a camera's folder
    says_camera: bool
    camera: Camera | None


def without_ids(names: pl.Expr) -> pl.Expr:
    """Replaces ids and long numbers. Short numbers may yet be those of cameras or passes."""
    names = names.str.replace_all(_ID, "#")
    for _ in range(2):  # neighbours share the character between them
        names = names.str.replace_all(_HEX_ID, "${1}#${2}")
    return names.str.replace_all(r"[0-9]{3,}", "#")


def without_numbers(names: pl.Expr, keep: str | None = None) -> pl.Expr:
    """Replaces the remaining numbers, except those that end a match of `keep`."""
    if keep is None:
        return names.str.replace_all("[0-9]+", "#")
    return names.str.replace_all(f"({keep})|[0-9]+", "${1}#").str.replace_all("([0-9])#", "${1}")


def as_pattern(template: str) -> str:
    return re.escape(template).replace(r"\#", r"\d+")


@lru_cache(maxsize=2**16)
def read_name(template: str) -> Name:
    words = [word.lower() for word in _TOKEN.findall(template) if word[0] not in "#0123456789"]
    # `BaseColor` and `ground_truth` are words too.
    terms = [*map("".join, pairwise(words)), *words]
    sure = next((kind for kind, (said, _) in _PASSES.items() if _any(terms, said)), None)
    hinted = next((kind for kind, (_, hints) in _PASSES.items() if _any(terms, hints)), None)
    any_pass = "|".join(said for said, _ in _PASSES.values())
    plain = f"{any_pass}|{_PHOTO}|{_ALSO_PHOTO}|{_CAMERA}|{_AHEAD}|{_ASIDE}|{_RIG}|{_FILLER}"
    # `seg_01` and `instance_3` may be numbered drives.
    is_numbered = bool(re.fullmatch(r"(?i)(?:seg|instance|flow|gt|disp)[-_ ]?#", template))
    return Name(
        words=frozenset(words),
        kind=sure or hinted,
        is_pass=bool(sure) and _all(words, f"{plain}|{_QUALIFIER}") and not is_numbered,
        says_photo=_any(words, f"{_PHOTO}|{_ALSO_PHOTO}"),
        is_photo_folder=bool(re.fullmatch(PHOTO_FOLDER, template, re.IGNORECASE)),
        is_filler="#" not in template and _all(words, f"{_FILLER}|{_PHOTO}|(?:camera|sensor)s?"),
        says_camera=_any(words, _CAMERA),
        camera=_camera_in(template),
    )


def is_known_word(word: str) -> bool:
    """Whether a word says something about a stream, however few files bear it."""
    name = read_name(word)
    return bool(name.kind or name.says_photo or name.says_camera or name.camera)


def camera_rank(camera: str) -> tuple[int, int]:
    """Lower for a camera that is more likely the main front one: its direction, then its lens."""
    words = [word.lower() for word in _TOKEN.findall(camera)]
    directions = " ".join(filter(_is_direction, words))
    aside = set(re.findall(_ASIDE, directions))
    if aside == {"left"}:
        direction = LEFT
    elif aside == {"right"}:
        direction = RIGHT
    elif aside or _any(words, _SHORT_ASIDE):
        direction = OTHER
    else:
        direction = FRONT if directions or _any(words, _SHORT_AHEAD) else UNTOLD
    special = [word for word in words if _any([word], f"{_LENS}|compressed")]
    return direction, sum(1 if word == "wide" else 2 for word in special)


def _camera_in(template: str) -> Camera | None:
    """The first run of a camera's words that holds a direction or a camera's number."""
    tokens = list(_TOKEN.finditer(template))
    words = [token[0].lower() for token in tokens]
    start = 0
    while start < len(words):
        end = start
        while end < len(words) and _is_camera_word(words, end):
            end += 1
        run = words[start:end]
        has_direction = any(map(_is_direction, run))
        has_number = any(word.isdigit() for word in run)
        has_device = _any(run, f"{_CAMERA}|[fdeq]camera")
        is_short = _any(run, f"{_SHORT_AHEAD}|{_SHORT_ASIDE}")
        if has_direction or is_short or (has_number and (has_device or "#" not in template)):
            text = template[tokens[start].start() : tokens[end - 1].end()]
            rest = "".join(word for word in words[:start] + words[end:] if word.isalpha())
            is_named = has_direction and (camera_rank(text)[0] == FRONT or not _all(run, _ASIDE))
            return Camera(text, rest, is_certain=not rest and (has_device or is_named))
        start = end + 1
    return None


def _is_camera_word(words: list[str], at: int) -> bool:
    word, before, after = words[at], words[at - 1] if at else "", words[at + 1 : at + 2]
    if word == "#":
        return after in (["fov"], ["mm"])
    if word.isdigit():
        return bool(before) and _is_camera_word(words, at - 1)
    if _any([word], f"{_SHORT_AHEAD}|{_SHORT_ASIDE}"):
        ends_a_numbered_name = before == "#" and not after
        is_whole_name = len(words) == 1 and len(word) > 1
        return ends_a_numbered_name or is_whole_name or _any([before], _CAMERA)
    return _is_direction(word) or _any([word], f"{_CAMERA}|{_PHOTO}|{_RIG}|{_FILLER}")


def _is_direction(word: str) -> bool:
    """Also of words run together, such as `frontcenter` or `leftcam`."""
    other = f"(?:{_CAMERA}|{_PHOTO}|{_RIG})*"
    return bool(re.fullmatch(f"{other}(?:{_AHEAD}|{_ASIDE})+{other}", word))


def _any(words: list[str], pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words)


def _all(words: list[str], pattern: str) -> bool:
    return bool(words) and all(re.fullmatch(f"(?:{pattern})+", word) for word in words)
