"""The real webserver and daemon, driven through Chromium."""

import json
import subprocess
from urllib.request import urlopen

import dagster as dg
import psutil
from playwright.sync_api import expect

from pipelines.instance import open_instance
from sedd_ops import Workspace
from tests.footage import append_settings, land
from tests.processes import SEDD, free_port, is_listening, serving, wait_for

PATIENCE = 90_000


def benchmarked(workspace):
    published = json.loads((workspace.home.root / "reports/benchmark.json").read_text())
    return {row["name"] for row in published["datasets"] if row["sedd1"]}


def test_a_team_works_without_a_terminal(workspace, footage, page):
    append_settings(workspace, "[inbox]\npoll_seconds = 2")
    root, port = workspace.home.root, free_port()
    site = f"http://127.0.0.1:{port}"
    page.set_viewport_size({"width": 1500, "height": 1000})
    page.set_default_timeout(PATIENCE)
    expect.set_options(PATIENCE)
    with (
        serving([*SEDD, "ui", "-w", root, "--port", port], port),
        open_instance(workspace.home) as instance,
    ):

        def succeeded(job):
            wanted = dg.RunsFilter(job_name=job, statuses=[dg.DagsterRunStatus.SUCCESS])
            return len(instance.get_runs(wanted))

        land(root / "inbox", "雨の夜")
        beside = subprocess.Popen([*SEDD, "refresh", "flat", "-w", root])
        wait_for(lambda: "雨の夜" in benchmarked(workspace) and succeeded("refresh") == 2)
        assert beside.wait() == 0

        page.goto(f"{site}/automation")
        expect(page.get_by_text("scheduled_refresh")).to_be_visible()
        expect(page.locator("input[type=checkbox]:checked")).to_have_count(2)

        page.goto(f"{site}/locations/sedd/jobs/add_dataset/playground")
        page.locator(".CodeMirror").first.wait_for()
        config = {"name": "added", "location": str(footage / "textured")}
        text = json.dumps({"ops": {"add_and_score": {"config": config}}})
        page.locator(".CodeMirror").first.evaluate("(e, t) => e.CodeMirror.setValue(t)", text)
        page.get_by_role("button", name="Launch Run").click()
        wait_for(lambda: succeeded("add_dataset"))
        assert "added" in benchmarked(workspace)

        page.goto(f"{site}/locations/sedd/jobs/refresh/playground")
        page.get_by_placeholder("Partition").click()
        page.get_by_role("menuitem", name="added").click()
        page.get_by_role("button", name="Launch Run").click()
        wait_for(lambda: succeeded("refresh") == 3)
        assert instance.get_runs(limit=1)[0].tags["dagster/partition"] == "added"

        page.goto(f"{site}/locations/sedd/jobs/refresh_everything/playground")
        page.get_by_role("button", name="Launch Run").click()
        wait_for(lambda: succeeded("refresh_everything"))

        page.goto(f"{site}/assets/benchmark")
        link = page.get_by_role("link", name="index.html").first.get_attribute("href")
        with urlopen(link) as report:
            assert "雨の夜" in report.read().decode()
        page.goto(f"{site}/assets/gap_report?view=checks")
        page.get_by_text("usable", exact=True).first.click()
        expect(page.get_by_text("4 of 4 datasets pass.").first).to_be_visible()
    wait_for(lambda: not is_listening(workspace.home.port("reports")))


def test_on_postgresql_the_schedule_fires_by_itself_after_both_servers_have_died(
    tmp_path, footage, postgresql
):
    home, port = Workspace(tmp_path).home, free_port()
    storage = {"postgres": {"postgres_url": postgresql}}
    settings = {"telemetry": {"enabled": False}, "storage": storage}
    (tmp_path / "dagster.yaml").write_text(json.dumps(settings))
    (tmp_path / "sedd.toml").write_text('[schedule]\ncron = "* * * * *"')
    Workspace(tmp_path).add("real", footage / "real", role="reference", night="keep")
    with serving([*SEDD, "ui", "-w", tmp_path, "--port", port], port) as ui:
        servers = psutil.Process(ui.pid).children()
        assert len(servers) == 2
        for server in servers:
            server.kill()
        with open_instance(home) as instance:
            fired = {"dagster/schedule_name": "scheduled_refresh"}
            wanted = dg.RunsFilter(tags=fired, statuses=[dg.DagsterRunStatus.SUCCESS])
            wait_for(lambda: instance.get_runs(wanted))
            assert instance.get_materialized_partitions(dg.AssetKey("gap_report")) == {"real"}
        wait_for(lambda: is_listening(port))
    assert not list(home.state.rglob("runs.db"))


def test_one_command_opens_mlflow_on_the_same_store(workspace):
    port = free_port()
    with serving([*SEDD, "mlflow", "-w", workspace.home.root, "--port", port], port):
        query = "api/2.0/mlflow/registered-models/alias?name=sedd-style&alias=current"
        with urlopen(f"http://127.0.0.1:{port}/{query}") as answer:
            assert json.load(answer)["model_version"]["version"] == "1"
        with urlopen(workspace.home.url("mlflow")) as linked_from_dagster:
            assert linked_from_dagster.url == f"http://127.0.0.1:{port}/"
