import json
import shutil
import subprocess
import sys

import pytest

from pipelines.cli.main import main
from tests.footage import FLAT, files_of, land, write_renders
from tests.processes import SEDD
from tests.stored import mlflow_of


@pytest.fixture
def sedd(monkeypatch, capsys):
    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["sedd", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return subprocess.CompletedProcess(arguments, ended.value.code or 0, *capsys.readouterr())

    monkeypatch.setenv("SEDD_WORKSPACE", "")
    return run


def test_real_frames_go_from_add_to_the_benchmark(sedd, frames, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    roles = {
        "real/kitti": "reference",
        "synthetic/carla": "training",
        "synthetic/vkitti2": "candidate",
        "real/driveai": "candidate",
    }
    for path, role in roles.items():
        cap = 0 if role == "reference" else 24
        added = sedd("add", path.split("/")[1], frames / path, "--role", role, "--max-frames", cap)
        assert added.returncode == 0
    results = json.loads(sedd("refresh", "--json").stdout)
    gaps = {row["name"]: row["sedd1"] for row in results["datasets"]}
    assert max(gaps["kitti"], gaps["driveai"]) < min(gaps["carla"], gaps["vkitti2"])
    assert "SEDD2" in sedd("refresh").stdout
    assert "vkitti2" in (tmp_path / "reports/index.html").read_text()


def test_compare_keeps_the_order_given_and_writes_nothing_in_a_dataset(sedd, footage, tmp_path):
    before = files_of(footage)
    twin = shutil.copytree(footage / "textured", tmp_path / "[bold]flat")
    locations = [footage / "real", twin, footage / "flat", footage / "other-real"]
    options = ["--night", "keep", "--max-frames", 10]
    done = sedd("compare", *locations, *options, "--out", tmp_path / "out", "--json")
    rows = json.loads(done.stdout)["datasets"]
    assert [row["name"] for row in rows] == ["[bold]flat", "flat", "other-real"]
    assert rows[2]["sedd1"] < rows[0]["sedd1"] < rows[1]["sedd1"]
    assert "seeded sample of 10" in rows[0]["notes"][0]
    assert "[bold]flat" in sedd("compare", *locations, *options).stdout
    assert (tmp_path / "out/index.html").exists()
    assert sedd("compare", *locations, "--out", footage / "flat/report").returncode == 2
    assert files_of(footage) == before


def test_fid_stands_beside_sedd_when_asked_for(sedd, footage):
    locations = [footage / "real", footage / "flat", footage / "other-real"]
    done = sedd(
        "compare", *locations, "--max-frames", 6, "--night", "keep", "--with", "fid", "--json"
    )
    renders, photographs = json.loads(done.stdout)["datasets"]
    assert renders["fid"] > photographs["fid"] > 0


def test_validation_and_studies_are_shown_logged_and_written(sedd, workspace, footage):
    root = workspace.home.root
    sedd("add", "flat", footage / "flat", "--origin", "synthetic", "--max-frames", 5, "-w", root)
    assert "gap left by damage" in sedd("validate", "--no-paper", "-w", root).stdout
    assert "flat" in sedd("study", "tables", "-w", root).stdout
    assert (root / "reports/studies/validation/validation.png").exists()
    client = mlflow_of(workspace)
    runs = client.search_runs([client.get_experiment_by_name("sedd-style").experiment_id])
    logged = {run.info.run_name: run.data for run in runs}
    assert logged["tables"].params["model_version"] == "1"
    written = json.loads((root / "reports/studies/validation/validation.json").read_text())
    damage = [one["value"] for one in written["checks"] if one["name"] == "gap_left_by_damage"]
    metrics = logged["validation"].metrics
    assert damage
    assert {v for name, v in metrics.items() if name.endswith("gap_left_by_damage")} == set(damage)


def test_the_gate_exits_with_its_verdict(sedd, workspace, footage):
    gap, root = workspace.refresh()["flat"].gap.sedd1, workspace.home.root
    for limit, code in [(100, 0), (0.01, 1), (gap, 3)]:
        assert sedd("-w", root, "gate", "flat", "--max", limit).returncode == code
        stateless = ["compare", footage / "real", footage / "flat", "--night", "keep"]
        assert sedd(*stateless, "--max", limit).returncode == code


def test_inspect_accounts_for_every_file_even_if_none_is_kept(sedd, tmp_path):
    batch = write_renders(tmp_path / "batch", FLAT, routes=range(3))
    shutil.copy(batch / "route-0/000.png", batch / "route-0/again.png")
    (batch / "route-1/cut.png").write_bytes((batch / "route-1/100.png").read_bytes()[:200])
    account = json.loads(sedd("inspect", batch, "--json").stdout)
    assert (account["kept"], account["excluded"]) == (
        6,
        {"night": 0, "unreadable": 1, "duplicate": 1},
    )
    assert "cut.png" in sedd("inspect", batch).stdout
    (tmp_path / "empty").mkdir()
    assert json.loads(sedd("inspect", tmp_path / "empty", "--json").stdout)["kept"] == 0


@pytest.mark.parametrize(
    "command",
    [
        "refresh -w nowhere",
        "refresh unknown",
        "remove unknown",
        "gate flat",
        "gate flat --against unknown",
        "diagnose unknown",
        "inspect nowhere",
        "inspect . --night sometimes",
        "compare nowhere elsewhere",
        "demo .",
        "gate flat --against flat",
    ],
)
def test_bad_input_gets_one_line_and_exit_2(sedd, workspace, monkeypatch, command):
    monkeypatch.chdir(workspace.home.root)
    done = sedd(*command.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_refresh_fails_for_a_dataset_that_was_asked_for_but_not_for_a_batch(sedd, workspace):
    root = workspace.home.root
    land(root / "inbox", "short", routes=[0])
    assert sedd("refresh", "-w", root).returncode == 0
    done = sedd("refresh", "short", "-w", root)
    assert done.returncode == 2
    assert "found 2, need at least 5" in done.stderr


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("pipelines.cli.main", "torch dagster mlflow polars"),
        ("pipelines.launch", "torch mlflow"),
        ("sedd_ops.comparison", "dagster pipelines mlflow torchvision sklearn"),
    ],
)
def test_slow_imports_stay_off_paths_that_do_not_need_them(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(unwanted.split()) & set(loaded)


def test_refresh_ends_with_the_gates_that_failed_and_no_name_acts_on_the_terminal(sedd, workspace):
    root = workspace.home.root
    batch = land(root / "inbox", "sim-1")
    (batch / "route-0/\x1b[2J\nwiped.png").write_bytes(b"cut")
    (batch / "_SUCCESS").touch()
    sedd("gate", "flat", "--max", 0.001, "--save", "-w", root)
    done = sedd("refresh", "-w", root)
    *_, flat, landed = done.stdout.splitlines()
    assert (flat.split(":")[0], landed.split(":")[0]) == ("flat fails", "sim-1 fails")
    assert "\x1b[2J" not in done.stdout + done.stderr + sedd("inspect", batch).stdout


def test_a_mistyped_option_leaves_no_earlier_pass(sedd, footage, tmp_path):
    (summary := tmp_path / "summary.md").write_text("## SEDD gate: pass")
    done = sedd("compare", footage / "real", footage / "flat", "--summary", summary, "--mx", 1)
    assert (done.returncode, summary.exists()) == (2, False)


@pytest.mark.parametrize("command", ["compare {real} {flat}", "refresh"])
def test_ctrl_c_exits_130_without_a_traceback(workspace, footage, tmp_path, command):
    workspace.add("textured", footage / "textured")
    interrupt = "lambda *_, **__: (os.kill(os.getpid(), 2), time.sleep(9))"
    code = (
        "import os, signal, time; signal.signal(2, signal.default_int_handler); "
        f"from sedd_ops.style.store import FeatureStore; FeatureStore.facts = {interrupt}; "
        "import pipelines.__main__"
    )
    arguments = command.format(real=footage / "real", flat=footage / "flat").split()
    done = subprocess.run(
        [sys.executable, "-c", code, "-w", workspace.home.root, *arguments], capture_output=True
    )
    assert (done.returncode, b"Traceback" in done.stderr) == (130, False)


def test_an_unchanged_refresh_loads_neither_torch_nor_mlflow(sedd, workspace):
    sedd("refresh", "-w", workspace.home.root)
    command = [sys.executable, "-X", "importtime", *SEDD[1:], "refresh", "-w", workspace.home.root]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not {"torch", "mlflow"} & {line.split()[-1] for line in imports.splitlines()}
