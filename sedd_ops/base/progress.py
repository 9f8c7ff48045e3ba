"""Progress and remarks, on standard error."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from sedd_ops.base.names import printable


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar. A terminal clears it; a log keeps its end."""
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=(console := Console(stderr=True)),
        transient=console.is_terminal,
        refresh_per_second=4,
        redirect_stdout=False,
    )
    with bar:
        task = bar.add_task(printable(label), total=total)
        yield lambda steps: bar.advance(task, steps)


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        console.print(printable(record.getMessage()))
        if record.exc_info:
            console.print(logging.Formatter().formatException(record.exc_info))


_TERMINAL = _Terminal()


def log_to_terminal() -> None:
    """Show SEDD's messages on standard error, as the command does."""
    logger = logging.getLogger("sedd_ops")
    logger.setLevel(logging.INFO)
    logger.addHandler(_TERMINAL)
