"""The parts of a gap under the default head. Reading them needs no torch."""

import numpy as np

# Damage points nearly the same way as rendering. At a right angle it could not make up for the
# signs of rendering that it hides, and in parallel the two could not be told apart.
DAMAGE_DIRECTION = (0.96, 0.28)


def split_gap(offset: np.ndarray) -> dict[str, float]:
    along, across = DAMAGE_DIRECTION
    damage = float(offset[1]) / across
    return {
        "rendering": max(float(offset[0]) - along * damage, 0.0),
        "camera": float(np.linalg.norm(offset[2:])),
        "damage": max(damage, 0.0),
    }
