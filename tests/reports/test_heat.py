import cv2
import numpy as np
from PIL import Image

from sedd_ops.datasets.source import Source
from sedd_ops.reports.heat import FrameHeat
from sedd_ops.reports.pictures import CachedPictures
from sedd_ops.scoring.inputs import Inputs
from sedd_ops.style.compute import Compute
from tests.footage import save


def test_a_blurred_sixth_of_a_frame_is_where_its_map_is_worst(frames, tmp_path):
    for path in sorted((frames / "real/driveai").glob("*.jpg"))[::6]:
        pixels = np.array(Image.open(path))
        pixels[240:600, 430:850] = cv2.GaussianBlur(pixels, (0, 0), 4)[240:600, 430:850]
        save(tmp_path / f"{path.stem}.png", pixels)
    real, blurred = ([Source(location=str(one))] for one in (frames / "real/kitti", tmp_path))
    inputs = Inputs(real, blurred, model=None, weights=None, compute=Compute())
    (dataset,) = inputs.others()
    pictures = CachedPictures(inputs.store, inputs.yardstick.model, {dataset.name: dataset}.get)

    for tiles in pictures.tiles(dataset.name, dataset.frames["frame"].to_list()):
        heat = FrameHeat.of(tiles, inputs.yardstick.reference.centre, pictures)
        centres = heat.boxes.reshape(-1, 2, 2).mean(axis=1) * (720, 1280)
        is_blurred = ((centres > (240, 430)) & (centres < (600, 850))).all(axis=1)
        gaps = heat.gaps.ravel()
        assert gaps[is_blurred].mean() > gaps[~is_blurred].mean() + 0.25
