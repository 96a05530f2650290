"""What the two commands share: flags made from typed settings, and one-line errors."""

import errno
import functools
import importlib.metadata
import inspect
import logging
import sys
import typing
from collections.abc import Callable
from typing import Annotated, Any

import typer
from pydantic import BaseModel, SecretStr, ValidationError
from pydantic.fields import FieldInfo
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from swincap.errors import SwincapError
from swincap.specs import describe

Command = Callable[..., None]


def new_program(summary: str) -> typer.Typer:
    program = typer.Typer(
        help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    option = typer.Option(
        "--version", callback=_show_version, is_eager=True, help="Show it, and exit."
    )

    @program.callback()
    def _(version: Annotated[bool, option] = False) -> None:
        pass

    return program


def _show_version(asked: bool) -> None:
    if asked:
        print(f"swincap {importlib.metadata.version('swincap')}")
        raise typer.Exit


def with_flags(settings: type[BaseModel]) -> Callable[[Command], Command]:
    """Give a command a flag for each field. Those that the user gave reach it as `**flags`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            unset = {name for name in settings.model_fields if arguments[name] is None}
            command(**{name: value for name, value in arguments.items() if name not in unset})

        *own, _ = inspect.signature(command).parameters.values()
        parameters = [*own, *(_flag(name, field) for name, field in settings.model_fields.items())]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
        return wrapper

    return decorate


def _flag(name: str, field: FieldInfo) -> inspect.Parameter:
    kind: Any = field.annotation
    if type(None) in typing.get_args(kind):
        kind = typing.get_args(kind)[0]
    default = False if field.default in (None, "") else str(field.default)
    option = typer.Option(help=field.description, show_default=default, rich_help_panel="Settings")
    annotation = Annotated[(str if kind is SecretStr else kind) | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def progress_bar(*, hidden: bool = False) -> Progress:
    """On standard error, and only where that is a terminal."""
    console = Console(stderr=True)
    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=hidden or not console.is_terminal,
    )


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def printable(text: str) -> str:
    """One line, in which a user's text cannot pass for terminal codes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def run(program: typer.Typer, name: str) -> None:
    """A mistake gets one line on standard error and a non-zero exit, with no traceback."""
    for package in ("swincap", "training"):
        logging.getLogger(package).setLevel(logging.INFO)
        logging.getLogger(package).handlers = [_Notes()]
    try:
        sys.exit(program(prog_name=name, standalone_mode=False))
    except typer.Abort:
        sys.exit(130)
    except typer.TyperException as error:
        message, status = " ".join(error.format_message().split()), 2
    except ValidationError as error:
        message, status = f"Invalid setting {describe(error)}.", 2
    except (SwincapError, OSError) as error:
        message, status = str(error), 1
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            message = "The disk is full. Make room, and the same command goes on from where it was."
    if message:
        note(f"{name}: {message}")
    sys.exit(status)
