"""`make bench-gpu FRAMES=folder`: check that a GPU gives the CPU's results, and measure its rate.

It exits with 1 if a gap differs by 1% or more, or if the two refuse different files.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch

from benchmarks.agreement import describe, gap_differences
from benchmarks.extraction import FLOAT32, extract
from benchmarks.frames import decode_files, read_sets, write_distinct
from benchmarks.measuring import Result, seconds
from sedd_ops.base.parallel import batched, map_in_processes, usable_cores
from sedd_ops.style.compute import Compute
from sedd_ops.style.devices import choose_device
from sedd_ops.style.extraction import FRAMES_WORTH_PROCESSES
from sedd_ops.style.gpu_jpeg import decodes_jpegs

GPU = Compute(device="cuda")
# The sets whose rate is measured, and their frames per core: several seconds' work.
RATE_SETS = {"real/kitti": 1000, "real/bdd100k": 3000, "real/nuscenes": 3000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path, help="the folder of public frames")
    sets = read_sets(parser.parse_args().frames)
    if missing := RATE_SETS.keys() - sets.keys():
        parser.error(f"the folder of frames lacks {', '.join(sorted(missing))}")
    device = choose_device("auto")
    if device.type != "cuda":
        sys.exit("There is no GPU that PyTorch can use, so nothing was measured.")
    decoder = "GPU" if decodes_jpegs(device) else "CPU"
    print(
        f"{torch.cuda.get_device_name(device)} with {usable_cores()} cores, under PyTorch "
        f"{torch.__version__}. Large JPEGs are decoded on the {decoder}."
        "\n\n| Measure | Found |\n|---|---|",
        flush=True,
    )
    with tempfile.TemporaryDirectory() as scratch:
        gaps_agree = check_gaps(sets, Path(scratch))
        refusals_agree = check_refusals(sets["real/nuscenes"], Path(scratch, "damaged"))
    for name, frames_per_core in RATE_SETS.items():
        count = max(frames_per_core * min(usable_cores(), 16), FRAMES_WORTH_PROCESSES)
        print(measure_rate(name, sets[name], count), flush=True)
    if not (gaps_agree and refusals_agree):
        sys.exit("The GPU does not give the CPU's results.")


def check_gaps(sets: dict[str, list[bytes]], scratch: Path) -> bool:
    differences = gap_differences(sets, GPU, scratch)
    print(Result("The GPU against the CPU in float32", describe(differences)), flush=True)
    return all(difference < 0.01 for difference in differences.values())


def check_refusals(jpegs: Sequence[bytes], folder: Path) -> bool:
    """Files that are cut short, have lost a part, or have a part overwritten, and sound ones."""
    rng = np.random.default_rng(0)
    files = []
    for content in islice(cycle(jpegs), 50):
        place = int(rng.integers(1000, len(content) - 1000))
        head, tail = content[:place], content[place + 500 :]
        files += [content, head, head + b"\xff\xd9", head + tail, head + rng.bytes(500) + tail]
    write_distinct(folder, files, len(files))
    cpu, gpu = (extract(folder, compute)[0].table["error"] for compute in (FLOAT32, GPU))
    agree = cpu.equals(gpu)
    found = f"{gpu.count()} refused, {'the same as' if agree else 'NOT THOSE refused'} on the CPU"
    print(Result(f"{len(files)} JPEGs, four fifths of them damaged", found), flush=True)
    return agree


def measure_rate(name: str, originals: Sequence[bytes], count: int) -> Result:
    size = count * max(map(len, originals))
    with tempfile.TemporaryDirectory(dir=_memory_folder(size)) as scratch:
        folder = write_distinct(Path(scratch), originals, count)
        first, *later = (count / seconds(partial(extract, folder, GPU)) for _ in range(3))
        files = sorted(folder.rglob("*.*"))[: count // 2]
        decoders = {"all cores": len(files) / seconds(partial(_decode_on_all_cores, files))}
        if files[0].suffix == ".jpg":
            decoders["nvJPEG"] = _nvjpeg_rate(files)
    alone = ", ".join(f"{rate:,.0f} on {decoder}" for decoder, rate in decoders.items())
    share = max(later) / max(decoders.values())
    found = (
        f"{max(later):,.0f} frames/s ({first:,.0f} in the first run): "
        f"{share:.0%} of decoding alone ({alone})"
    )
    return Result(f"Cold extraction, {count:,} frames of {name}", found)


def _memory_folder(size: int) -> Path | None:
    """Frames are kept in memory where there is room, so that no disk is measured."""
    folder = Path("/dev/shm")
    return folder if folder.is_dir() and shutil.disk_usage(folder).free > size else None


def _decode_on_all_cores(files: list[Path]) -> None:
    list(map_in_processes(decode_files, batched(files, 64), processes=usable_cores()))


def _nvjpeg_rate(files: list[Path]) -> float:
    from torchvision.io import decode_jpeg

    contents = [torch.from_numpy(np.fromfile(file, np.uint8)) for file in files[:5120]]

    def decode_all() -> None:
        for batch in batched(contents, 128):
            decode_jpeg(batch, device="cuda")
        torch.cuda.synchronize()

    return len(contents) / min(seconds(decode_all) for _ in range(2))


if __name__ == "__main__":
    main()
