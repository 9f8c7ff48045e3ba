"""What happened to a picture between two builds of the same scene.

Every measure is a median over cells, so that other traffic in a part of the frame moves none.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import cv2
import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from sedd_ops.gap.filters import REACH, fit_filter, roughness
from sedd_ops.gap.pictures import (
    COLOURLESS,
    EVERYWHERE,
    HOLE,
    NOWHERE,
    Look,
    Picture,
    cell_means,
    large_area,
)

SAME_SCENE = 0.5  # the correlation of two outlines from which they show one scene
UNTOUCHED_CELL, CHANGED_CELL = 4.0, 15.0  # levels
# The factors by which a trait must fall or rise before the reference is asked about it.
GROSS_LOSS = {"brightness": 0.7, "contrast": 0.7, "colour": 0.7}
GROSS_RISE = {"brightness": 1.5, "contrast": 2.2, "colour": 2.2}
SLIGHT_LOSS = 0.85  # this much does not fail a build, but what it gains is no improvement
SLIGHT_GRADE = 0.04  # of each channel's gain
GROSS_CAST = 12.0  # levels
# Within these factors of the reference, a trait differs no more than one street from the next.
LIKE_REFERENCE = {"brightness": 1.25, "contrast": 1.25, "colour": 1.25, "sharpness": 1.12}

LOST = {
    "brightness": "much darker",
    "contrast": "with lost contrast",
    "colour": "with lost colour",
    "sharpness": "with lost detail",
}
RAISED = {"brightness": "much brighter", "contrast": "much harsher", "colour": "oversaturated"}
CAST, HUES = "with a colour cast", "with wrong colours"
UPSIDE_DOWN, INVERTED = "upside down", "inverted"
GHOSTED = "ghosted or smeared"

_NEAR = np.arange(-4, 5)  # small shifts of an outline


@dataclass(frozen=True)
class Pair:
    new: Picture
    old: Picture
    width: int  # of the smaller frame, in pixels

    @classmethod
    def of(cls, new: Picture, old: Picture, width: int) -> "Pair":
        if old.rgb.shape != new.rgb.shape:
            old = Picture(cv2.resize(old.rgb, new.rgb.shape[1::-1], interpolation=cv2.INTER_CUBIC))
        return cls(new, old, width)

    @cached_property
    def likeness(self) -> float:
        return float((self.new.outline * self.old.outline).sum())

    @cached_property
    def turn(self) -> str | None:
        """How the new picture is turned or slid, if it matches the old one far better that way."""
        if self.likeness > 0.9:
            return None
        new = self.new.outline
        turned = [
            (UPSIDE_DOWN, new[::-1]),
            (UPSIDE_DOWN, new[::-1, ::-1]),
            ("mirrored", new[:, ::-1]),
            (INVERTED, -new),
            *(("on their side", side) for side in (np.rot90(new), np.rot90(new, 3), new.T)),
        ]
        best, kind = max((float((one * self.old.outline).sum()), kind) for kind, one in turned)
        if best > max(0.75, self.likeness + 0.1):
            return kind
        if self.is_same_scene:
            return None
        spectra = np.fft.rfft2([new, self.old.outline])
        slid = np.fft.irfft2(spectra[0] * spectra[1].conj())
        slid[np.ix_(_NEAR, _NEAR)] = 0  # the camera may stand a little elsewhere
        return "wrapped around" if slid.max() > 0.85 else None

    @property
    def is_same_scene(self) -> bool:
        return self.likeness >= SAME_SCENE

    @cached_property
    def difference(self) -> np.ndarray:
        """(rows, columns): by how many levels each cell's colour moved."""
        return np.abs(self.new.cells - self.old.cells).max(axis=2)

    @cached_property
    def changed(self) -> np.ndarray:
        """Marks the cells that changed by more than exposure and white balance explain."""
        return np.abs(self.new.cells - self._balanced.cells).max(axis=2) > CHANGED_CELL

    @property
    def is_as_before(self) -> bool:
        """But for some places, the frame differs only by a slight grade and JPEG's rounding."""
        if not self.is_same_scene or np.abs(self._gains - 1).max() > SLIGHT_GRADE:
            return False
        error = np.sqrt(cell_means(np.square(self.new.luma - self._balanced.luma)))
        is_same = error < 1.05 + 0.16 * self.old.texture
        is_same &= np.abs(self.new.chroma - self._balanced.chroma).max(axis=2) < 2.5
        around = cv2.dilate(self.changed.astype(np.uint8), np.ones((3, 3))) > 0
        return bool(around.mean() < 0.5 and is_same[~around].mean() >= 0.72)

    @property
    def is_redrawn(self) -> bool:
        """A fifth of the frame shows something else, while much of the rest is untouched."""
        is_far = self.difference > 2 * CHANGED_CELL
        return bool(
            (self.difference < UNTOUCHED_CELL).mean() > 0.3 and large_area(is_far, 0.2).any()
        )

    def changes(self) -> dict[str, np.ndarray]:
        """The gross changes, the most telling first, each with its cells.

        Some may be repairs: `is_repair` decides that, over all the frames that share one.
        """
        if np.array_equal(self.new.rgb, self.old.rgb):
            return {}
        if self.turn:
            return {self.turn: EVERYWHERE}
        found = {kind: cells for kind, cells in self.new.defects.items() if self._is_new(kind)}
        # Whatever takes the place of a defect differs grossly from it.
        if any(map(self._is_mended, self.old.defects)) or self._seam(self.old, self.new).any():
            return found
        if not found and (seam := self._seam(self.new, self.old)).any():
            return {"cut by a straight seam": seam}
        if not self.is_same_scene:
            # Ghosts that lie far apart blur the outline itself.
            is_ghosted = self.likeness > SAME_SCENE / 2 and self._softening() == GHOSTED
            return found | {GHOSTED: EVERYWHERE} if is_ghosted else found
        if self._has_other_hues():
            return found | {HUES: EVERYWHERE}
        found |= dict.fromkeys(self._changes_of_tone(), EVERYWHERE)
        if softening := self._softening():
            found[softening] = EVERYWHERE
        elif not found and (cells := self._wiped_out()).any():
            found["with an area wiped out"] = cells
        return found

    def hints(self) -> list[str]:
        """Faults whose measure is too noisy for one pair. They count when most pairs show them."""
        if not self.is_same_scene or np.array_equal(self.new.rgb, self.old.rgb):
            return []
        new, old = (one.shapes.mean(axis=2)[self._edges] + 0.01 for one in (self.new, self.old))
        # Another picture laid over this one changes its outline and weakens every edge.
        if self.likeness < 0.96 and np.sqrt(np.median(new / old)) < 0.82 * min(
            self._gains.mean(), 1
        ):
            return [GHOSTED]
        is_same_tone = self.likeness > 0.98 and np.abs(self._gains - 1).max() < SLIGHT_GRADE
        if is_same_tone and self.new.colour_fit < self.old.colour_fit - 0.09:
            return ["with bleeding colour"]
        return []

    def _seam(self, one: Picture, other: Picture) -> np.ndarray:
        """Marks a straight edge across one picture alone, with one side of it left untouched."""
        untouched = self.difference < UNTOUCHED_CELL
        if not 0.15 < untouched.mean() < 0.9:
            return NOWHERE
        for axis, (own, others) in enumerate(zip(one.seams, other.seams, strict=True)):
            usual = np.maximum(maximum_filter1d(others, 7), median_filter(own, 11))
            is_seam = (own > 0.6) & (own > usual + 0.35)
            cell = np.indices(untouched.shape)[axis]
            cut = int((own * is_seam).argmax()) * untouched.shape[axis] // len(own)
            for kept, changed in ((cell < cut, cell > cut), (cell > cut, cell < cut)):
                is_split = is_seam.any() and kept.mean() > 0.1 and changed.mean() > 0.1
                if is_split and untouched[kept].mean() > 0.7 > untouched[changed].mean():
                    return changed
        return NOWHERE

    def _is_mended(self, defect: str) -> bool:
        """Whether it is gone. What looks like a hole may be style, which a fault all over hides."""
        rest = self.difference[~self.old.defects[defect]]
        is_local = defect != HOLE or np.sum(rest < UNTOUCHED_CELL) >= len(rest) / 2
        return bool(defect not in self.new.defects and is_local)

    def _is_new(self, defect: str) -> bool:
        """Whether the cells really changed: a sign near its threshold can flip by itself."""
        if defect in self.old.defects:
            return False
        if defect == COLOURLESS:
            return self.old.colour > 2 * self.new.colour
        if not self.is_same_scene:
            return True
        cells = self.new.defects[defect]
        textures = [float(one.texture[cells].mean()) + 1 for one in (self.new, self.old)]
        return self.difference[cells].mean() > 8 or max(textures) > 2 * min(textures)

    @cached_property
    def _doubt(self) -> float:
        """A factor that widens every limit when the two pictures line up less well."""
        return 1 - 0.6 * (1 - self.likeness)

    @cached_property
    def _gains(self) -> np.ndarray:
        tones = self.new.tones + self.old.tones
        lit = tones >= min(np.quantile(tones, 0.8), 60)  # a ratio of near-black cells is noise
        return np.median((self.new.cells[lit] + 1) / (self.old.cells[lit] + 1), axis=0)

    @cached_property
    def _balanced(self) -> Picture:
        """The old picture at the new one's exposure and white balance."""
        return Picture(cv2.transform(self.old.rgb, np.diag(self._gains)))

    @cached_property
    def _contrast(self) -> float:
        new, old = (np.abs(one.tones - one.tones.mean()) + 0.5 for one in (self.new, self.old))
        far = new + old >= np.median(new + old)
        return float(np.median(new[far] / old[far]))

    @cached_property
    def _chromas(self) -> tuple[np.ndarray, np.ndarray]:
        """Both pictures' chroma around their tint, in the more colourful half of the cells."""
        new, old = ((one.chroma - one.tint).reshape(-1, 2) for one in (self.new, self._balanced))
        strength = np.linalg.norm(new, axis=1) + np.linalg.norm(old, axis=1)
        colourful = strength >= np.median(strength)
        return new[colourful], old[colourful]

    def _has_other_hues(self) -> bool:
        if self.likeness < 0.8 or np.median(self.difference) < 1:
            return False
        orders = [list(order) for order in permutations(range(3))]
        errors = [np.median(np.abs(self.new.cells - self.old.cells[..., o]).sum(2)) for o in orders]
        if errors[0] > 2 * min(errors) + 2:
            return True
        new, old = self._chromas
        lengths = np.linalg.norm([new, old], axis=2) + 0.1
        cosine = np.median((new * old).sum(axis=1) / lengths.prod(axis=0))
        return bool(np.median(lengths, axis=1).min() > 2 and cosine < 0.6)

    @cached_property
    def factors(self) -> dict[str, float]:
        """By what factor brightness, contrast and colour changed."""
        # One level keeps the ratio of two nearly grey pictures near one.
        new, old = np.linalg.norm(self._chromas, axis=2) + 1
        brightness = float(self._gains.mean())
        return {
            "brightness": brightness,
            # A darker picture has less contrast, and that is the same change.
            "contrast": self._contrast / min(brightness, 1),
            "colour": float(np.median(new / old)) * max(brightness, 1),
        }

    def _changes_of_tone(self) -> list[str]:
        kinds = gross_changes(self.factors, self._doubt)
        if self._contrast > 1.4:  # clearing haze darkens a picture and deepens its colours
            kinds = [kind for kind in kinds if kind not in (LOST["brightness"], RAISED["colour"])]
        cast = np.median(self.new.chroma - self.old.chroma, axis=(0, 1))
        return [*kinds, CAST] if np.linalg.norm(cast) * self._doubt > GROSS_CAST else kinds

    @cached_property
    def _details(self) -> tuple[np.ndarray, np.ndarray]:
        """Both pictures' detail above their noise, at the same contrast."""
        new, old = (np.maximum(one.detail - one.noise, 0) for one in (self.new, self.old))
        return new + 1, old * min(self._contrast, 1) ** 2 + 1

    @cached_property
    def _edges(self) -> np.ndarray:
        """Marks the cells with the strongest shapes."""
        shapes = self.new.shapes.mean(axis=2) + self.old.shapes.mean(axis=2)
        return shapes >= np.quantile(shapes, 0.7)

    @property
    def _was_denoised(self) -> bool:
        return bool(self.old.noise.mean() > 2 * self.new.noise.mean() + 10)

    def _softening(self) -> str | None:
        """Tell ghosting from a blur, and both from the removal of noise or aliasing."""
        new, old = (detail[self._edges] for detail in self._details)
        kept = float(np.sqrt(np.median(new / old, axis=0)).min())  # in the worst direction
        if kept > 0.95:
            return None
        # What is left after a blur of about 1.3 pixels, which a camera's own softness stays under.
        camera_like = float(np.clip(1 - 180 / self.width, 0.72, 0.92))
        new, old = self.new.luma, self.old.luma
        found = fit_filter(new, old, ~self.changed)
        if found == "round":
            return LOST["sharpness"] if kept < camera_like else None
        # Copies that lie further apart come within a filter's reach in smaller pictures.
        while found is None and kept < 0.85 and len(new) >= 12 * REACH:
            new, old = cv2.pyrDown(new), cv2.pyrDown(old)
            if roughness(new) < 0.7 * roughness(old) * min(self._contrast, 1) ** 2:
                found = fit_filter(new, old, EVERYWHERE)
        if found == "lopsided" and (kept < 0.85 or self.likeness > 0.95):
            return GHOSTED
        if found == "round":
            return LOST["sharpness"]
        limit = camera_like * self._doubt * (0.75 if self._was_denoised else 0.9)
        return LOST["sharpness"] if kept < limit and self.is_same_scene else None

    def _wiped_out(self) -> np.ndarray:
        """Marks a large area that was filled with one colour, or that lost its texture."""
        if (self.new.black & (self.old.tones > 30)).mean() > 0.02:
            return self.new.black
        if self._was_denoised:
            return NOWHERE
        for patch in self.new.flat_patches:
            if (patch & self.changed).mean() > 0.1:
                return patch
        new, old = (detail.mean(axis=2) for detail in self._details)
        lost = (old > 16) & (new < old / 10) & ~self.changed
        is_large = lost.mean() > 0.2 and self.likeness > 0.8
        return lost if is_large else NOWHERE


def gross_changes(factors: dict[str, float], doubt: float = 1) -> list[str]:
    """Name the traits that fell or rose grossly, given the factor by which each changed."""
    lost = [LOST[t] for t, factor in factors.items() if factor < GROSS_LOSS[t] * doubt]
    return lost + [RAISED[t] for t, factor in factors.items() if factor * doubt > GROSS_RISE[t]]


def is_repair(kind: str, new: Look, old: Look, real: Look) -> bool:
    """Whether a gross change, from the frames' old look to their new one, is for the better."""
    if kind in (UPSIDE_DOWN, INVERTED):
        return new.sky_blue > 0 and new.uprightness > 0.5 and old.uprightness < 0
    if kind == HUES:
        return new.sky_blue > 2 and old.sky_blue < new.sky_blue / 2
    if kind == CAST:
        after, before = (
            np.hypot(one.blue_tint - real.blue_tint, one.green_tint - real.green_tint)
            for one in (new, old)
        )
        return bool(after < max(before, GROSS_CAST))
    for trait, slack in LIKE_REFERENCE.items():
        after, before = (
            (getattr(one, trait) + 0.01) / (getattr(real, trait) + 0.01) for one in (new, old)
        )
        if kind == LOST[trait]:
            # A baseline far above the reference may be brought somewhat further below it.
            lowest = 1 / slack if trait == "sharpness" else np.clip(before**-0.6, 0.6, 1 / slack)
            return bool(before > slack and after > lowest)
        if kind == RAISED.get(trait):
            return bool(after < max(GROSS_RISE[trait], 1 / before))
    return False
