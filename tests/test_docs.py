import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sedd_ops.workspace.settings import parse_settings

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_python_examples_run(footage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, source in {"fleet": "real", "build-41": "flat", "build-42": "textured"}.items():
        shutil.copytree(footage / source, tmp_path / name)
    names = {}
    exec("\n".join(blocks(CHECKOUT / "docs/python.md", "python")), names)
    assert names["verdict"].outcome == "pass"
    assert names["images"].grad.isfinite().all()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_settings_parse_and_links_lead_somewhere(page):
    for text in blocks(page, "toml"):
        parse_settings(text)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_a_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    def python(*arguments, **options):
        return subprocess.check_output([sys.executable, *arguments], text=True, **options)

    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, CHECKOUT)
    # The working folder comes first on the path, so the unpacked wheel hides the checkout.
    shutil.unpack_archive(*tmp_path.glob("*.whl"), site := tmp_path / "site", "zip")
    where = "from pipelines.instance import packaged; print(packaged('workspace.yaml'))"
    assert python("-c", where, cwd=site).strip() == str(site / "pipelines/workspace.yaml")
    table = python("-m", "pipelines", "demo", tmp_path / "demo", cwd=site)
    assert table.index("build-3-camera") < table.index("build-1-flat")
    assert (tmp_path / "demo/reports/index.html").exists()
