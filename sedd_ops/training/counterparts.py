"""The paper's batches: one frame of each dataset, all of one moment where the datasets allow."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl


def counterpart_batches(
    tables: Sequence[pl.DataFrame], rng: np.random.Generator
) -> Iterator[list[int]]:
    """An endless run of batches, each a row number for every table.

    The largest table leads, and shows each of its frames once an epoch. Each other table gives a
    twin of the leader's frame, else of another frame in the batch, else the next in its shuffle.
    """
    twins = [table["twin"].to_list() for table in tables]
    rows_of_twin = [_rows_by_value(column) for column in twins]
    shuffles = [_shuffles(len(table), rng) for table in tables]
    largest_first = sorted(range(len(tables)), key=lambda n: -len(tables[n]))
    while True:
        batch: dict[int, int] = {}
        for n in largest_first:
            moments = (twins[other][row] for other, row in batch.items())
            rows = next(filter(None, map(rows_of_twin[n].get, moments)), None)
            batch[n] = int(rng.choice(rows)) if rows else next(shuffles[n])
        yield [batch[n] for n in range(len(tables))]


def _rows_by_value(twins: list[str | None]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, twin in enumerate(twins):
        if twin is not None:
            rows[twin].append(row)
    return dict(rows)


def _shuffles(count: int, rng: np.random.Generator) -> Iterator[int]:
    while True:
        yield from rng.permutation(count).tolist()
