import csv
import io
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sedd_ops.base.errors import SeddError
from sedd_ops.studies.catalogue import STUDIES
from sedd_ops.studies.study import Study


def test_what_compare_imports_loads_nothing_slow():
    script = "import sys, sedd_ops.studies.peers; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torchvision", "matplotlib"} & set(modules)


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_with_too_little_to_work_on_says_what_to_add(run, cut, name):
    for datasets in ([], [cut("real", "reference", val=5)]):
        with pytest.raises(SeddError, match="sedd add"):
            run(name, datasets)


def test_an_unknown_study_and_too_low_a_cap_are_refused(run):
    with pytest.raises(SeddError, match="choose from layers"):
        run("bench", [])
    with pytest.raises(SeddError, match="at least 5"):
        run("tables", [], max_frames=0)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("=+-@ \t\r\n,\"'$1é雨", min_size=1, max_size=6))
@example("=1+1")
def test_a_name_reaches_a_spreadsheet_as_text_and_parquet_unchanged(name):
    table = pl.DataFrame({"dataset": [name], "sedd2": [-0.5]})
    files = Study("x", table, [], {}, b"").files
    _, (cell, number) = csv.reader(io.StringIO(files["x.csv"].decode("utf-8-sig"), newline=""))
    assert cell in (name, f"'{name}")
    assert not cell.lstrip().startswith(tuple("=+-@"))
    assert number == "-0.5"
    assert pl.read_parquet(files["x.parquet"]).equals(table)
