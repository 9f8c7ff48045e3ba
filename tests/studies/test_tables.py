import numpy as np
import pytest

from sedd_ops.base.errors import SeddError
from sedd_ops.training.fit import fit_to_reference


def rows(study):
    return set(study.table.select("table", "dataset", "split", "frames").rows())


def test_gaps_are_from_the_named_split_to_the_reference_s_validation_split(run, cut, store, model):
    real = cut("real", "reference", val=5, test=5)
    flat = cut("flat", "training", val=5, test=6)
    study = run("tables", [real, flat])
    fitted = fit_to_reference(model, [real.split("val")], store)  # it must not see the test split

    def centre(one, split):
        part = one.dataset.with_frames(one.dataset.frames.filter(split=split))
        return store.embed(part, fitted).mean(axis=0)

    for table, one, split in (("I", flat, "val"), ("III", flat, "test"), ("III", real, "test")):
        expected = np.linalg.norm(centre(one, split) - centre(real, "val"))
        assert study.metrics[f"{table}.{one.name}.sedd1"] == pytest.approx(expected, rel=1e-4)


def test_no_frame_is_scored_that_was_trained_on_or_is_measured_to(run, cut):
    real = cut("real", "reference", val=5, test=6)
    copy = cut("real", "candidate", name="copy", test=11)
    flat = cut("flat", "training", train=7, test=5)
    trained_on = [*flat.split("train").frames["checksum"][:6], real.dataset.frames["checksum"][-1]]
    assert rows(run("tables", [real, copy, flat], trained_on=trained_on)) == {
        ("I", "flat", "all", 6),
        ("III", "flat", "test", 5),
        ("III", "real", "test", 5),
        ("III", "copy", "test", 5),
    }
    with pytest.raises(SeddError, match="real frames that training held out"):
        run("tables", [real, flat], trained_on=real.dataset.frames["checksum"])


def test_a_small_reference_gives_up_its_own_row_and_the_cap_holds(run, cut):
    datasets = [cut("real", "reference", val=2, test=3), cut("flat", "candidate", test=9)]
    study = run("tables", datasets, max_frames=7)
    assert rows(study) == {("III", "flat", "test", 7)}
    assert "Gaps are to 5 frames from the held-out part of real." in study.sentences
    assert "at most 7 frames" in study.sentences[-1]
