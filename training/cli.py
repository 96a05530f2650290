"""The `swincap-train` command."""

import sys

from swincap.system.commands import run


def main() -> None:
    try:
        from training.commands.program import program
    except ModuleNotFoundError as error:
        sys.exit(f"swincap-train: {error.name} is missing. Install the extra swincap[train].")
    run(program, "swincap-train")
