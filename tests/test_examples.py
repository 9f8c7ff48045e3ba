from examples.fit_camera_stage import main
from tests.footage import write_photographs, write_renders


def test_a_fitted_stage_is_judged_by_a_model_that_it_never_saw(tmp_path, footage, capsys):
    real = write_photographs(tmp_path / "real", frames=2, seed=0)
    other = write_renders(tmp_path / "other", routes=range(10, 13))
    closed = main(real, footage / "textured", other, tmp_path / "work", steps=5)
    assert 0 < abs(closed) < 1
    assert "staged" in capsys.readouterr().out
