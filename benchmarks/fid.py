"""FID between two folders, as a process of its own that does nothing else."""

import sys

import polars as pl

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.listing import list_frames
from sedd_ops.datasets.source import Source
from sedd_ops.experiments.peers import measure_peers


def _all_frames(location: str) -> Dataset:
    source = Source(location=location)
    table = list_frames(source).frames.with_columns(excluded=pl.lit(None, pl.String))
    return Dataset(location, source, "plain", {}, table)


if __name__ == "__main__":
    real, other = map(_all_frames, sys.argv[1:])
    print(measure_peers(["fid"], [real], [other]))
