"""Colour fixes baked into a 3D lookup table, which a renderer imports as a .cube file."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageFilter

from sedd_ops.diagnosis.fixes import Setting
from sedd_ops.diagnosis.samples import Picture

SIZE = 33  # points per axis: the size that grading tools exchange


class Lut:
    def __init__(self, settings: Sequence[Setting]) -> None:
        self.settings = tuple(settings)
        axis = np.linspace(0, 255, SIZE, dtype=np.float32)
        blue, green, red = np.meshgrid(axis, axis, axis, indexing="ij")  # red changes fastest
        colours = np.stack([red, green, blue], axis=-1).reshape(-1, 1, 3)
        for setting in settings:
            colours = setting.values(Picture(colours, radius2=np.zeros(1)))
        self._table = colours.reshape(-1, 3) / 255

    def __call__(self, picture: Picture) -> np.ndarray:
        lookup = ImageFilter.Color3DLUT(SIZE, self._table)
        return np.asarray(Image.fromarray(picture.pixels).filter(lookup))

    @property
    def cube(self) -> bytes:
        lines = [
            "# Input and output are pixel values as stored: apply it after tone mapping and gamma.",
            *(f"# {setting.fix.name}: {setting.advice}" for setting in self.settings),
            'TITLE "SEDD colour fixes"',
            f"LUT_3D_SIZE {SIZE}",
            *(f"{red:.6f} {green:.6f} {blue:.6f}" for red, green, blue in self._table),
        ]
        return "\n".join([*lines, ""]).encode()
