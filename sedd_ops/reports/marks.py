"""How datasets are told apart in a chart: by shape as well as colour, for colour-blind readers."""

from dataclasses import dataclass

# Okabe and Ito's palette, less the yellow that vanishes on white.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
REAL_COLOURS = ("#7d858e", "#a08c78")  # visible on light and on dark paper
# Each as a matplotlib marker and as an SVG path around the origin.
SHAPES = {
    "o": "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "^": "M0-5 4.6 3.4H-4.6Z",
    "s": "M-3.5-3.5h7v7h-7Z",
    "D": "M0-5 5 0 0 5-5 0Z",
    "v": "M0 5 4.6-3.4H-4.6Z",
}


@dataclass(frozen=True)
class Mark:
    colour: str
    shape: str
    hollow: bool  # the reference

    @property
    def path(self) -> str:
        return SHAPES[self.shape]


def mark(position: int, *, real: bool = False) -> Mark:
    colours = REAL_COLOURS if real else COLOURS
    return Mark(colours[position % len(colours)], list(SHAPES)[position % len(SHAPES)], real)
