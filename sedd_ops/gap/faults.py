"""The faults that a build's thumbnails show, by themselves and beside the baseline's.

The model sees a few small crops of each frame, and may take a fault for realism. The thumbnails
show whole frames, and are read the same way under any model.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from sedd_ops.gap import pairs
from sedd_ops.gap.intervals import student
from sedd_ops.gap.pairs import Pair, gross_changes, is_repair
from sedd_ops.gap.pictures import (
    BLACK_SKY,
    BLANK,
    COLOURLESS,
    EVERYWHERE,
    GARISH,
    HOLE,
    STATIC,
    TYPICAL_LOOK,
    Box,
    Look,
    Picture,
    bounding_box,
    large_area,
    place,
)
from sedd_ops.gap.reference import LOOK_FRAMES, Reference
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.scenes import pair_rows
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet
from sedd_ops.gap.wording import NAMED

MOST_FRAMES = 2000
FROZEN = "frozen"
# What fails a build even when the rule accepts a new look.
_NEVER_INTENDED = (FROZEN, BLANK, GARISH)


@dataclass(frozen=True)
class Difference:
    """A frame that shows a fault, or that differs most from its scene in the baseline."""

    frame: str
    baseline_frame: str | None
    what: str  # a fault, or "changed"
    where: str
    box: Box
    changed_share: float | None  # of the frame's area; None without a partner


@dataclass(frozen=True)
class Faults:
    kinds: dict[str, str] = field(default_factory=dict)  # by frame
    weight: float = 1.0  # how many of the build's frames each one looked at stands for
    differences: tuple[Difference, ...] = ()
    # The pictures are the baseline's, but for a slight grade and things that move about in them.
    as_before: bool = False
    losses: tuple[str, ...] = ()  # traits that fell a little, away from the reference
    notes: tuple[str, ...] = ()


@dataclass
class _Frame:
    """What is kept of a frame once its thumbnail has been read."""

    name: str
    drive: str
    look: Look
    tones: np.ndarray
    texture: np.ndarray
    has_black: bool
    # Kinds of fault with their cells, the most telling first.
    signs: dict[str, np.ndarray] = field(default_factory=dict)
    # The rest is for a frame whose scene the baseline has too.
    partner: "_Frame | None" = None
    is_same_scene: bool = False
    is_as_before: bool = False
    is_turned: bool = False
    is_redrawn: bool = False
    difference: np.ndarray | None = None
    hints: list[str] = field(default_factory=list)
    factors: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, drive: str, picture: Picture) -> "_Frame":
        return cls(
            name, drive, picture.look, picture.tones, picture.texture, bool(picture.black.any())
        )


def find_faults(
    build: EmbeddedSet, reference: Reference, rule: GateRule, baseline: EmbeddedSet | None
) -> Faults:
    sample = build.sample(MOST_FRAMES)
    frames = _read(sample, baseline, whole=len(sample) == len(build))
    if not frames:
        return Faults()
    earlier = _read(baseline.sample(LOOK_FRAMES), None) if baseline else []
    real = reference.look or TYPICAL_LOOK
    _drop_what_is_style(frames, earlier, real)
    notes = _drop_repairs(frames, real)
    _mark_frozen(frames, earlier, rule)
    matched = [frame for frame in frames if frame.is_same_scene]
    if 2 * len(matched) >= len(frames):
        _mark_local_changes([frame for frame in matched if not frame.is_turned])
        for kind, count in Counter(hint for frame in matched for hint in frame.hints).items():
            if 2 * count > len(matched):
                _mark([frame for frame in matched if kind in frame.hints], kind)
    elif min(len(frames), len(earlier)) >= FEWEST_FRAMES:
        for kind in _changes_of_look(frames, earlier):
            if not is_repair(kind, _median_look(frames), _median_look(earlier), real):
                _mark(frames, kind)
    if rule.new_look:
        _keep_only_defects(frames)
    elif baseline and 2 * sum(map(_may_be_intended, frames)) > len(frames):
        notes.append("If its new look is intended, set new_look (--new-look).")

    if others := sum(bool(frame.partner) and not frame.is_same_scene for frame in frames):
        notes.append(f"{others:,} of its frames show another view than their namesakes do.")
    if len(sample) < len(build):
        notes.append(f"Broken frames are estimated from a seeded sample of {len(sample):,}.")
    if baseline and not earlier:
        notes.append(f"The thumbnails of {baseline.name} are gone, so only scores were compared.")
    return Faults(
        kinds={frame.name: next(iter(frame.signs)) for frame in frames if frame.signs},
        weight=max(len(build), 1) / max(len(sample), 1),
        differences=_differences(frames),
        as_before=_is_as_before(frames),
        losses=_slight_losses(matched, real),
        notes=tuple(notes),
    )


def unusable_share(baseline: EmbeddedSet) -> float:
    """The share of a baseline's frames that show nothing, or only what an earlier one shows."""
    frames = _read(baseline.sample(LOOK_FRAMES), None)
    empty = {row for row, frame in enumerate(frames) if BLANK in frame.signs}
    return len(empty | _repeats(frames).keys()) / max(len(frames), 1)


def _read(build: EmbeddedSet, baseline: EmbeddedSet | None, *, whole: bool = False) -> list[_Frame]:
    rows = build.frames
    if whole and baseline and build.left_out is not None:
        # A frame that went dark or froze is left out of the score, yet it is broken.
        is_dropped = pl.col("excluded").is_in(["night", "duplicate"])
        dropped = build.left_out.filter(is_dropped, ~pl.col("blank"))
        dropped = dropped[pair_rows(dropped, baseline.frames)[0]].head(MOST_FRAMES)
        rows = pl.concat([rows, dropped], how="diagonal_relaxed")
    rows = rows.sort("drive", "index", "frame")
    partners = {}
    if baseline:
        own, others = pair_rows(rows, baseline.frames)
        partner_rows = baseline.frames[others]
        partners = dict(zip(own.tolist(), partner_rows.iter_rows(named=True), strict=True))
        partner_pictures = baseline.pictures(partner_rows)

    frames = []
    for number, picture in enumerate(build.pictures(rows)):
        row, partner = rows.row(number, named=True), partners.get(number)
        old = next(partner_pictures) if partner else None
        if picture is None:
            continue
        frame = _Frame.of(row["frame"], row["drive"], picture)
        if partner and old:
            width = min(one.get("width") or picture.rgb.shape[1] for one in (row, partner))
            pair = Pair.of(picture, old, width)
            frame.partner = _Frame.of(partner["frame"], partner["drive"], pair.old)
            frame.signs, frame.difference = pair.changes(), pair.difference
            frame.factors, frame.hints = pair.factors, pair.hints()
            frame.is_as_before = pair.is_as_before
            frame.is_turned = pair.turn is not None
            frame.is_same_scene = pair.is_same_scene or frame.is_turned
            frame.is_redrawn = pair.is_redrawn and not pair.old.defects
        else:
            frame.signs = dict(picture.defects)
        frames.append(frame)
    return frames


def _median_look(frames: list[_Frame]) -> Look:
    return Look.median([frame.look for frame in frames])


def _mark(frames: list[_Frame], kind: str, cells: np.ndarray = EVERYWHERE) -> None:
    for frame in frames:
        frame.signs.setdefault(kind, cells)


def _drop_what_is_style(frames: list[_Frame], earlier: list[_Frame], real: Look) -> None:
    """Take back the signs that are the renderer's style or the camera's, and so no fault."""
    is_usual = {
        kind: sum(kind in frame.signs for frame in earlier) > 0.1 * len(earlier)
        for kind in (HOLE, STATIC, COLOURLESS)
    }
    if not earlier:  # a simple renderer draws flat, vivid ground in most of its frames
        is_usual[HOLE] = 2 * sum(HOLE in frame.signs for frame in frames) > len(frames)
    # Where shadows are often pure black, some of them reach the top of a frame.
    others = [frame for frame in earlier or frames if BLACK_SKY not in frame.signs]
    is_usual[BLACK_SKY] = sum(frame.has_black for frame in others) > 0.4 * len(others)
    for frame in frames:
        for kind in is_usual:
            if is_usual[kind] and not frame.is_same_scene:
                frame.signs.pop(kind, None)
        if real.colour < 1:  # the real camera is monochrome
            frame.signs.pop(COLOURLESS, None)


def _drop_repairs(frames: list[_Frame], real: Look) -> list[str]:
    """Take back the changes that bring the frames nearer to real, and return a note on each."""
    by_kind = defaultdict(list)
    for frame in frames:
        if frame.partner:
            for kind in frame.signs:
                by_kind[kind].append((frame, frame.partner))
    repaired: set[str] = set()
    for kind, changed in by_kind.items():
        new, old = (_median_look(list(side)) for side in zip(*changed, strict=True))
        if is_repair(kind, new, old, real):
            for frame, _ in changed:
                del frame.signs[kind]
                repaired.add(frame.name)
    note = f"The look of {len(repaired):,} of its frames changed much, towards real footage."
    return [note] if repaired else []


def _repeats(frames: list[_Frame]) -> dict[int, int]:
    """For each frame that shows what an earlier one does, that one's position."""
    if len(frames) < 2:
        return {}
    # Each frame is brought to one brightness, so that a flicker hides no repeat.
    tones = np.stack([frame.tones.ravel() * 100 / (frame.look.brightness + 1) for frame in frames])
    tones -= tones.mean(axis=0)
    squares = np.square(tones).sum(axis=1)
    distances = squares[:, None] + squares - 2 * tones @ tones.T
    distances[np.triu_indices(len(frames))] = np.inf
    nearest = distances.argmin(axis=1)
    steps = np.abs(tones - tones[nearest])
    is_repeat = (steps.mean(axis=1) < 0.8) & (steps.max(axis=1) < 5)
    return {int(row): int(nearest[row]) for row in np.flatnonzero(is_repeat) if row}


def _mark_frozen(frames: list[_Frame], earlier: list[_Frame], rule: GateRule) -> None:
    """A car may wait at a light, so a repeat needs more to be a fault.

    That is a baseline that moved there, a drive that never moves, or too many repeats in all.
    """
    unexplained = []
    for row, first in _repeats(frames).items():
        one, other = frames[row].partner, frames[first].partner
        if one is None or other is None:
            unexplained.append(frames[row])
        elif np.abs(one.tones - other.tones).mean() > 2.5:
            frames[row].signs = {FROZEN: EVERYWHERE} | frames[row].signs
    allowed = rule.max_excluded
    if earlier:
        allowed = max(allowed, len(_repeats(earlier)) / len(earlier) + rule.max_excluded_jump)
    sizes, repeats = (Counter(frame.drive for frame in some) for some in (frames, unexplained))
    for frame in unexplained:
        never_moves = repeats[frame.drive] >= max(sizes[frame.drive] - 1, FEWEST_FRAMES)
        if len(unexplained) > allowed * len(frames) or (never_moves and allowed < 0.5):
            frame.signs.setdefault(FROZEN, EVERYWHERE)


def _mark_local_changes(matched: list[_Frame]) -> None:
    """Mark what other traffic does not do: redraw much of a few frames, or cover a place in all."""
    if len(matched) < FEWEST_FRAMES:
        return
    moved = [(frame, frame.difference) for frame in matched if frame.difference is not None]
    if np.median([(cells > pairs.CHANGED_CELL).mean() for _, cells in moved]) < 0.02:
        for frame, cells in moved:
            if frame.is_redrawn:
                _mark([frame], "partly redrawn", cells > 2 * pairs.CHANGED_CELL)
    new = np.array([frame.tones for frame in matched])
    old = np.array([frame.partner.tones for frame in matched if frame.partner])
    # How much each cell varies from frame to frame. What covers a place does not vary.
    after, before = (np.median(np.abs(one - np.median(one, axis=0)), axis=0) for one in (new, old))
    kept = (after + 0.2) / (before + 0.2)
    is_other = np.quantile([cells for _, cells in moved], 0.3, axis=0) > pairs.CHANGED_CELL
    covered = large_area(is_other & (before > 4) & (kept < 0.15 * np.median(kept)), 0.01)
    # Lettering lets the scene through, but adds its edges in the same small place every time.
    added = [frame.texture - 2 * frame.partner.texture for frame in matched if frame.partner]
    lettered = is_other & (np.median(added, axis=0) > 5)
    if not covered.any() and lettered.mean() > 0.01 and is_other.mean() < 0.2:
        covered = lettered
    if covered.any():
        _mark(matched, "partly covered", covered)


def _slight_losses(matched: list[_Frame], real: Look) -> tuple[str, ...]:
    if not matched:
        return ()
    new = _median_look(matched)
    return tuple(
        trait
        for trait in ("contrast", "colour")
        if np.median([frame.factors[trait] for frame in matched]) < pairs.SLIGHT_LOSS
        and getattr(new, trait) < getattr(real, trait) / pairs.LIKE_REFERENCE[trait]
    )


def _is_as_before(frames: list[_Frame]) -> bool:
    if sum(frame.is_as_before for frame in frames) <= 0.95 * len(frames):
        return False
    # Traffic is now here and now there. What changes one place in nearly every frame is not.
    moved = [frame.difference for frame in frames if frame.difference is not None]
    return bool((np.quantile(moved, 0.2, axis=0) > pairs.CHANGED_CELL).mean() < 0.01)


def _changes_of_look(frames: list[_Frame], earlier: list[_Frame]) -> list[str]:
    """The changes between builds of other scenes that are both gross and beyond chance."""
    new, old = _median_look(frames), _median_look(earlier)

    def is_certain(trait: str) -> bool:
        (after, error, count), (before, old_error, old_count) = (
            _mean_over_drives(some, trait) for some in (frames, earlier)
        )
        return abs(after - before) > student(count + old_count - 2) * np.hypot(error, old_error)

    factors = {
        trait: (getattr(new, trait) + 0.1) / (getattr(old, trait) + 0.1)
        for trait in pairs.GROSS_LOSS
        if is_certain(trait)
    }
    kinds = gross_changes(factors, doubt=0.9)
    if is_certain("sharpness") and new.sharpness < 0.85 * old.sharpness:
        kinds.append(pairs.LOST["sharpness"])
    cast = np.hypot(new.blue_tint - old.blue_tint, new.green_tint - old.green_tint)
    if cast > 1.5 * pairs.GROSS_CAST and (is_certain("blue_tint") or is_certain("green_tint")):
        kinds.append(pairs.CAST)
    for trait, clear in (("sky_blue", 2), ("sky_light", 15)):
        if getattr(old, trait) > clear and getattr(new, trait) < -clear and is_certain(trait):
            return ["upside down or with wrong colours", *kinds]
    return kinds


def _mean_over_drives(frames: list[_Frame], trait: str) -> tuple[float, float, int]:
    """A trait's mean, its standard error, and the number of drives or blocks behind them."""
    values = np.array([getattr(frame.look, trait) for frame in frames])
    drives = np.unique([frame.drive for frame in frames], return_inverse=True)[1]
    if drives.max() + 1 < FEWEST_FRAMES:
        drives = np.arange(len(values)) * min(len(values), 8) // len(values)
    means = np.bincount(drives, values) / np.bincount(drives)
    return float(means.mean()), float(means.std(ddof=1) / np.sqrt(len(means))), len(means)


def _may_be_intended(frame: _Frame) -> bool:
    return bool(frame.signs) and frame.signs.keys().isdisjoint(_NEVER_INTENDED)


def _keep_only_defects(frames: list[_Frame]) -> None:
    for frame in frames:
        frame.signs = {k: v for k, v in frame.signs.items() if k in _NEVER_INTENDED}


def _differences(frames: list[_Frame]) -> tuple[Difference, ...]:
    """The frames with faults, and after them those that changed most."""

    def size(frame: _Frame) -> tuple[bool, float]:
        return bool(frame.signs), 0 if frame.difference is None else float(frame.difference.mean())

    found = []
    for frame in sorted(frames, key=size, reverse=True):
        if frame.signs:
            what, cells = next(iter(frame.signs.items()))
        elif frame.difference is not None and frame.difference.any():
            threshold = min(pairs.CHANGED_CELL, frame.difference.max() / 2)
            what, cells = "changed", large_area(frame.difference > threshold, 0)
        else:
            continue
        box = bounding_box(cells)
        partner = frame.partner.name if frame.partner else None
        share = None
        if frame.difference is not None:
            share = float((frame.difference > pairs.CHANGED_CELL).mean())
        found.append(Difference(frame.name, partner, what, place(box), box, share))
        if len(found) == NAMED:
            break
    return tuple(found)
