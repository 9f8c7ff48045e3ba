import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

from examples.fit_camera_stage import main
from tests.footage import save, write_photographs, write_renders

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_a_fitted_stage_narrows_the_gap_under_a_model_that_it_never_saw(tmp_path, footage, capsys):
    real = write_photographs(tmp_path / "real", frames=2, seed=0)
    other = write_renders(tmp_path / "other", routes=range(10, 13))
    for file in (footage / "textured").rglob("*.png"):
        tinted = np.asarray(Image.open(file)) * (0.6, 0.8, 1)
        save(tmp_path / "renders" / file.parent.name / file.name, tinted)
    closed = main(real, tmp_path / "renders", other, tmp_path / "work", steps=24)
    assert closed > 0.01
    assert "staged" in capsys.readouterr().out


@pytest.mark.parametrize(
    "file", ["validation/sedd.toml", "validation/held-out.toml", "paper/sample-frames.toml"]
)
def test_the_list_of_frames_covers_every_dataset_of_a_published_workspace(file):
    listed = "frames/" + pl.read_csv(EXAMPLES / "frames.csv")["file"]
    for dataset in tomllib.loads((EXAMPLES / file).read_text())["datasets"].values():
        assert listed.str.starts_with(dataset["location"] + "/").sum() >= 5
