"""Distances and kernel sums between embeddings, a block at a time so that memory stays bounded."""

from collections.abc import Iterator

import numpy as np

BLOCK_VALUES = 1 << 19


def distances_to(points: np.ndarray, centre: np.ndarray) -> np.ndarray:
    distances = np.empty(len(points))
    step = max(BLOCK_VALUES // len(centre), 1)
    for start in range(0, len(points), step):
        rows = slice(start, start + step)
        distances[rows] = np.linalg.norm(points[rows] - centre.astype(np.float64), axis=1)
    return distances


def nearest(points: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the position of the closest of `others` and the distance to it."""
    which, squared = np.empty(len(points), np.intp), np.empty(len(points))
    for rows, block in _squared_distances(points, others):
        which[rows], squared[rows] = block.argmin(axis=1), block.min(axis=1)
    return which, np.sqrt(squared)


def kernel_means(
    left: np.ndarray,
    left_units: np.ndarray,
    right: np.ndarray,
    right_units: np.ndarray,
    *,
    bandwidth: float,
) -> np.ndarray:
    """(left units, right units): the mean Gaussian kernel over all pairs of their frames."""
    left_counts, right_counts = np.bincount(left_units), np.bincount(right_units)
    starts = np.cumsum(right_counts) - right_counts
    sums = np.zeros((len(left_counts), len(right_counts)))
    for rows, block in _squared_distances(left, right[np.argsort(right_units, kind="stable")]):
        block *= -0.5 / bandwidth**2
        np.add.at(sums, left_units[rows], np.add.reduceat(np.exp(block, out=block), starts, axis=1))
    return sums / np.outer(left_counts, right_counts)


def _squared_distances(left: np.ndarray, right: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    # Expanding the square loses digits far from the origin, so both sides move towards it first.
    origin = right.mean(axis=0, dtype=np.float64)
    right = right - origin
    right_squares = np.einsum("ij,ij->i", right, right)
    step = max(BLOCK_VALUES // max(right.shape), 1)
    for start in range(0, len(left), step):
        rows = slice(start, start + step)
        points = left[rows] - origin
        block = (-2 * points) @ right.T
        block += right_squares
        block += np.einsum("ij,ij->i", points, points)[:, None]
        yield rows, np.maximum(block, 0, out=block)
