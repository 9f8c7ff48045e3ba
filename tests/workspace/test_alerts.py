import json
import logging
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sedd_ops import SeddError
from tests.footage import append_settings, files_of, land, land_copy, write_photographs
from tests.processes import free_port

SECRET = "t0psecret"


@pytest.fixture
def endpoint():
    """The URL of a server on loopback, and the messages that it has taken."""
    taken = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            taken.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"json://127.0.0.1:{server.server_port}/{SECRET}", taken
        server.shutdown()


def test_a_failed_gate_and_batch_are_each_announced_once(workspace, inbox, footage, endpoint):
    url, taken = endpoint
    append_settings(workspace, f'[gate]\nrolling = true\n[alerts]\nurls = ["{url}"]')
    land_copy(inbox, "sim-1", footage / "textured")
    land_copy(inbox, "sim-2", footage / "flat")
    land(inbox, "@everyone", routes=[0])
    reason = workspace.refresh()["sim-2"].verdict.reason
    workspace.add("other-real", footage / "other-real", role="reference", night="keep")
    workspace.refresh()
    short, failed = (alert["message"] for alert in taken)
    assert "need at least 5" in short
    assert "@everyone" not in short
    assert failed == f"{reason}\n{workspace.home.url('reports')}/datasets/sim-2.html"


def test_a_failed_run_is_announced_once(workspace, tmp_path, endpoint, monkeypatch):
    url, taken = endpoint
    monkeypatch.setenv("SEDD_ALERT_URLS", url)
    real = write_photographs(tmp_path / "real", frames=1, seed=7)
    workspace.add("gone", real, role="reference")
    shutil.rmtree(real)
    for _ in range(2):
        with pytest.raises(SeddError):
            workspace.refresh()
    (alert,) = taken
    assert "does not exist" in alert["message"]


def test_a_dead_endpoint_fails_nothing_and_shows_no_secret(
    workspace, inbox, endpoint, monkeypatch, caplog, capfd
):
    caplog.set_level(logging.DEBUG)
    dead = f"json://user:{SECRET}@127.0.0.1:{free_port()}/{SECRET} nonsense://{SECRET}"
    monkeypatch.setenv("SEDD_ALERT_URLS", dead)
    land(inbox, "short", routes=[0])
    assert workspace.refresh()["flat"].gap
    assert "did not take the alert" in caplog.text
    assert SECRET not in caplog.text + "".join(capfd.readouterr())
    assert not any(SECRET.encode() in file for file in files_of(workspace.home.root).values())
    url, taken = endpoint
    monkeypatch.setenv("SEDD_ALERT_URLS", url)
    workspace.refresh()
    assert len(taken) == 1, "what nobody took is sent later"


def test_many_failures_at_once_are_one_alert(workspace, inbox, endpoint, monkeypatch):
    url, taken = endpoint
    monkeypatch.setenv("SEDD_ALERT_URLS", url)
    append_settings(workspace, "[inbox]\nquiet_seconds = 0")
    for number in range(12):
        (inbox / f"empty-{number}").mkdir(parents=True)
    for _ in range(2):
        workspace.refresh()
    (alert,) = taken
    assert alert["title"] == "SEDD: 12 datasets have failed"
