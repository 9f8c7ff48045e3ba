"""The commands, gathered, and how a failure ends the process."""

import io
import os
import sys
import traceback

import typer

from pipelines.cli import frames, gate, guidance, options, studies, workspace
from sedd_ops.base.errors import SeddError
from sedd_ops.base.progress import log_to_terminal

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
_PANELS = {
    "Without a workspace": (gate.compare, frames.inspect, workspace.demo),
    "Keep a benchmark": (
        workspace.add,
        workspace.remove,
        workspace.refresh,
        workspace.ui,
        workspace.mlflow,
        workspace.clean,
    ),
    "Decide and improve": (gate.gate, gate.freeze, guidance.diagnose, guidance.screen),
    "Examine the measure": (studies.validate, studies.study, studies.starter),
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)


@app.callback()
def sedd(workspace: options.Folder = None) -> None:
    """How far are synthetic driving images from real footage, and what should change?"""
    if workspace:
        os.environ["SEDD_WORKSPACE"] = str(workspace)


def main() -> None:
    """Every failure exits 2, since 1 and 3 are the gate's verdicts."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    log_to_terminal()
    try:
        app(prog_name="sedd")
    except SeddError as error:
        print(error, file=sys.stderr)
    except OSError as error:
        print(f"{error}: free some space or check the path, then run this again.", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    sys.exit(2)
