"""`make bench FRAMES=folder`: run the speed benchmarks, and write their table into the docs."""

import argparse
import re
import tempfile
from pathlib import Path

import torch

from benchmarks import commands, extraction, reading, scale
from benchmarks.frames import read_kinds
from benchmarks.measuring import Bench
from sedd_ops.style.compute import Compute

PAGE = Path(__file__).parents[1] / "docs" / "speed.md"
PARTS = {
    part.__name__: part
    for part in (
        extraction.against_peers,
        extraction.containers,
        extraction.gpu,
        commands.start_up,
        commands.compare,
        commands.refresh,
        commands.nightly,
        scale.growth,
        commands.sample_workspace,
        reading.decoding,
        reading.listing,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path, help="the folder of public frames")
    parser.add_argument("--only", nargs="+", choices=PARTS, help="print these, and leave the docs")
    arguments = parser.parse_args()
    kinds = read_kinds(frames := arguments.frames.resolve())
    if not all(kinds.values()):
        parser.error(f"{frames} lacks the frames listed in sedd_ops/training/starter/sources.csv")
    lines = [
        f"Measured on {Compute().thread_count} cores with "
        f"{torch.backends.cpu.get_cpu_capability()}, under PyTorch {torch.__version__}.",
        "",
        "| Measure | Found | Target | Met |",
        "|---|---|---|---|",
    ]
    for name in arguments.only or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            for result in PARTS[name](Bench(frames, kinds, Path(scratch))):
                print(result, flush=True)
                lines.append(str(result))
    if not arguments.only:
        between = re.compile(r"(?<=<!-- bench -->\n).*(?=<!-- /bench -->)", re.DOTALL)
        PAGE.write_text(between.sub("\n".join([*lines, ""]), PAGE.read_text()))


if __name__ == "__main__":
    main()
