"""Graphs that are made once from a model's weights, and then kept in the cache folder."""

import contextlib
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from swincap.errors import ModelError
from swincap.system.atomic import partial_of

Opened = TypeVar("Opened")

_log = logging.getLogger(__name__)


def open_export(
    graph: Path, export: Callable[[Path], None], load: Callable[[Path], Opened]
) -> Opened:
    """Load the cached `graph`. If it is missing or corrupt, `export` writes it first."""
    if os.path.isfile(graph):
        try:
            return load(graph)
        except Exception:  # ONNX Runtime's errors share no base class
            _log.warning("The cached export %s does not load, and will be made again.", graph)
    with _scratch_beside(graph) as scratch:
        export(fresh := scratch / graph.name)
        opened = load(fresh)
        if scratch.parent == graph.parent:
            with partial_of(graph) as partial:
                shutil.copyfile(fresh, partial).replace(graph)
        return opened


def run_exporter(module: str, subject: str, *arguments: str) -> None:
    """Run `python -m module` as a process of its own.

    An exporter may patch PyTorch's global state, and it keeps hundreds of megabytes afterwards.
    A running service can afford neither.
    """
    _log.info("Preparing %s for this CPU. This is done once, in about a minute.", subject)
    # -P keeps the working folder, and whatever a user has in it, off the import path.
    command = [sys.executable, "-P", "-m", module, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        _log.debug("The exporter said: %s", done.stderr)
        cause = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        raise ModelError(f"Cannot prepare {subject}. {cause[-1]}")


@contextlib.contextmanager
def _scratch_beside(graph: Path) -> Iterator[Path]:
    try:
        graph.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=graph.parent)
    except OSError:
        _log.warning("Cannot write to %s, so each start exports the model again.", graph.parent)
        scratch = tempfile.TemporaryDirectory()
    with scratch as folder:
        yield Path(folder)
