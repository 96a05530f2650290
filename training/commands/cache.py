"""`swincap-train cache`."""

import math
from typing import Annotated

from typer import Option

from swincap.system.hardware import cache_folder
from training.commands.options import CacheDir
from training.features.cache import trim_cache


def cache(
    clear: Annotated[bool, Option("--clear", help="Delete the features of every photo.")] = False,
    cache_dir: CacheDir = None,
) -> None:
    """Say how much the cached features take, or delete them."""
    folder = cache_folder(cache_dir)
    size = trim_cache(folder, 0 if clear else math.inf)
    print(f"{size / 2**30:.2f} GiB of features in {folder}")
