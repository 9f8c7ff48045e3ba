"""The commands, gathered, and how a failure ends the process."""

import argparse
import io
import os
import sys
import traceback

import typer

from pipelines.cli import frames, gate, guidance, options, select, studies, workspace
from sedd_ops.base.errors import SeddError
from sedd_ops.base.names import printable
from sedd_ops.base.parallel import limit_library_threads
from sedd_ops.base.progress import log_to_terminal
from sedd_ops.base.secrets import redact
from sedd_ops.reports.stale import withdraw_reports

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
    "Decide and improve": (
        gate.gate,
        gate.freeze,
        guidance.diagnose,
        guidance.screen,
        select.select,
    ),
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
    limit_library_threads()
    try:
        app(prog_name="sedd")
    except SystemExit as ended:
        if ended.code == 2:  # a mistyped option, found before the command could run
            _withdraw_reports()
        raise
    except KeyboardInterrupt:
        sys.exit(130)
    except SeddError as error:
        print(printable(str(error)), file=sys.stderr)
    except OSError as error:
        remedy = "free some space or check the path, then run this again."
        print(printable(redact(f"{error}: {remedy}")), file=sys.stderr)
    except Exception:
        print(redact(traceback.format_exc()), file=sys.stderr)
    sys.exit(2)


def _withdraw_reports() -> None:
    outputs = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option in ("--out", "--summary"):
        outputs.add_argument(option, nargs="?")
    if "compare" in sys.argv:
        withdraw_reports(**vars(outputs.parse_known_args()[0]))
