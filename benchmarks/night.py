"""How often the night filter is right: `python -m benchmarks.night FRAMES...`.

Each FRAMES is a folder of sample sets, laid out as KIND/SET. The filter is given no labels, and
takes each folder for a drive. The set `carlarain` is Docs/CARLARainDataset of the repository
kb824999404/CARLARain in one folder: `rainy`, and the nights and sunsets of `background`.
"""

import sys
from pathlib import Path

import polars as pl

from sedd_ops.datasets.dataset import filter_frames
from sedd_ops.datasets.facts import decode_frame, payload_checksum
from sedd_ops.datasets.listing import list_frames
from sedd_ops.datasets.reading import read_frames
from sedd_ops.datasets.source import Source

# The weights are fitted to these and to the even half of BDD100K. Other frames are held out.
FITTED = (
    "^(a2d2|airsim_nh|blender_.*|camvid|carla|carla_hd|cosmos_carla|cosmos_transfer|driveai|epe_.*"
    "|kitti|many_cameras|mixed_engines|nuimages|nuscenes|radiate|synthia|tusimple|udacity"
    "|udacity_sim|udacity_video|vkitti2)/|^carlarain/.*Town0[1-4]"
)
# Model-labelled from contact sheets. Other frames are day, except as BDD100K's makers label them.
NIGHT = (
    r"^nuimages/.*/n\d+-[\d-]{11}(19|20|21)-|^zod/.*(000766|053409|097490)"
    "|^cosmos_transfer/.*output_(2|10)_|^carlarain/.*Night|carla2kitti_sample_2"
)
DUSK = "waymo_val_134|^cosmos_predict/.*T3_output|^extreme_driving/(002|011)_|^carlarain/.*Sunset"


def filtered(folder: Path) -> pl.DataFrame:
    source = Source(location=str(folder), layout="all")
    listing = list_frames(source)
    facts = [
        {"frame": payload.frame, "checksum": payload_checksum(payload), **decode_frame(payload)[0]}
        for payload in read_frames(source, listing.frames)
    ]
    table = filter_frames(folder.name, source, listing, pl.DataFrame(facts)).table
    return table.select(
        "night",
        "thumbnail",
        set=pl.lit(folder.name),
        file=folder.name + "/" + pl.col("frame"),
        dropped=pl.col("excluded").eq_missing("night"),
    )


def labelled(root: Path) -> pl.DataFrame:
    """A row per frame, with the filter's verdict, the true `light`, and whether it was `fitted`."""
    frames = pl.concat(filtered(path) for path in sorted(root.glob("*/*")) if path.is_dir())
    file = pl.col("file")
    light = (
        pl.when(file.str.contains(NIGHT))
        .then(pl.lit("night"))
        .when(file.str.contains(DUSK))
        .then(pl.lit("dusk"))
        .otherwise(pl.lit("day"))
    )
    frames = frames.with_columns(light=light, fitted=file.str.contains(FITTED))
    if not (root / "index.csv").exists():
        return frames
    published = (
        pl.read_csv(root / "index.csv")
        .drop_nulls("time_of_day")
        .select(
            file.str.replace("^[^/]+/", ""),
            light=pl.col("time_of_day").replace_strict(
                {"daytime": "day", "night": "night"}, default="dusk"
            ),
            fitted=pl.col("sha256").str.head(1).str.to_integer(base=16) % 2 == 0,
        )
    )
    return frames.update(published, on="file")


def main(roots: list[Path]) -> None:
    frames = pl.concat(labelled(root) for root in roots)
    counts = frames.group_by("fitted", "light", "set").agg(
        frames=pl.len(), dropped=pl.col("dropped").sum(), by_pixels=(pl.col("night") >= 0.5).sum()
    )
    totals = counts.group_by("fitted", "light").agg(pl.exclude("set").sum())
    wrong = frames.filter(
        pl.col("light") == pl.col("dropped").replace_strict({True: "day", False: "night"})
    )
    with pl.Config(tbl_rows=-1, fmt_str_lengths=80):
        print(counts.sort("fitted", "light", "set"), totals.sort("fitted", "light"), sep="\n")
        print(wrong.select("fitted", "light", "file", "night").sort("fitted", "file"))


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
