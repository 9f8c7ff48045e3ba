"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Command = Callable[..., None]

Folder = Annotated[
    Path | None,
    typer.Option("--workspace", "-w", help="The workspace; else SEDD_WORKSPACE, else this folder."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
Name = Annotated[str, typer.Argument(help="The dataset's name.")]


def option_group(
    argument: str, panel: str, **options: tuple[Any, str, str]
) -> Callable[[Command], Command]:
    """A decorator that adds options to a command, each as `setting=(type, flag, help)`.

    The command receives those that the user typed as one dictionary, in `argument`.
    """
    added = [
        inspect.Parameter(
            setting,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, typer.Option(flag, help=text, rich_help_panel=panel)],
        )
        for setting, (kind, flag, text) in options.items()
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_group(**values: Any) -> None:
            group = {setting: values.pop(setting) for setting in options}
            typed = {setting: value for setting, value in group.items() if value is not None}
            command(**values, **{argument: typed})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != argument]
        with_group.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return with_group

    return decorate
