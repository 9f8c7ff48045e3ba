"""`make bench FRAMES=folder`: run the speed benchmarks, and print their table."""

import argparse
import tempfile
from pathlib import Path

import torch

from benchmarks import agreement, commands, extraction, reading, scale
from benchmarks.frames import read_kinds
from benchmarks.measuring import Bench
from sedd_ops.base.parallel import usable_cores
from sedd_ops.style.devices import choose_dtype

PARTS = {
    part.__name__: part
    for part in (
        extraction.against_peers,
        agreement.precisions,
        extraction.containers,
        commands.start_up,
        commands.compare,
        commands.nightly,
        scale.growth,
        commands.sample_workspace,
        reading.decoding,
        reading.listing,
        reading.videos,
        reading.cache_lookup,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path, help="the folder of public frames")
    parser.add_argument("--only", nargs="+", choices=PARTS, help="run only these parts")
    arguments = parser.parse_args()
    frames = arguments.frames.resolve()
    kinds = read_kinds(frames)
    if not all(kinds.values()):
        parser.error(f"{frames} lacks some of the sets that docs/speed.md names")
    dtype = choose_dtype("auto", torch.device("cpu"))
    print(
        f"{usable_cores()} cores with {torch.backends.cpu.get_cpu_capability()}, under PyTorch "
        f"{torch.__version__}. The default precision is {dtype}."
        "\n\n| Measure | Found |\n|---|---|"
    )
    for name in arguments.only or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            for result in PARTS[name](Bench(frames, kinds, Path(scratch))):
                print(result, flush=True)


if __name__ == "__main__":
    main()
