"""From the flags of `swincap caption` to its output."""

from pathlib import Path
from typing import Literal

from app.folders.outputs.formats import FORMATS
from app.folders.outputs.output import Output
from app.folders.outputs.review import ReviewSheet
from app.folders.outputs.rows import Rows
from app.folders.outputs.synced_rows import SyncedRows
from app.folders.outputs.text_sidecars import TextSidecars
from app.folders.outputs.xmp_sidecars import XmpSidecars
from swincap.errors import InvalidOptionError

FormatName = Literal["jsonl", "csv", "coco", "txt", "xmp", "review"]

_BY_SUFFIX = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".json": "coco"}


def open_output(
    file: Path | None,
    name: FormatName | None,
    *,
    overwrite: bool,
    sync: bool,
    withhold: bool,
    settings: str,
) -> Output:
    """`settings` holds whatever changes a caption, besides the photo and the model."""
    if name in ("txt", "xmp") and file:
        raise InvalidOptionError(f"--format {name} writes beside each photo. Leave out --output.")
    if name == "xmp":
        return XmpSidecars(settings, overwrite=overwrite, sync=sync, withhold=withhold)
    if withhold:
        raise InvalidOptionError("--withhold-low-confidence is for --format xmp.")
    if sync and name in ("txt", "review"):
        raise InvalidOptionError(
            f"--sync cannot tell a person's {name} from its own. Try xmp or csv."
        )
    if name == "txt":
        return TextSidecars(overwrite)
    kind = name or (_BY_SUFFIX.get(file.suffix.lower()) if file else "plain")
    if kind is None:
        raise InvalidOptionError(f"Give --format, or end {file} in .jsonl, .csv or .json.")
    if not sync and kind != "review":
        return Rows(file, FORMATS[kind], overwrite)
    if file is None or (file.exists() and not file.is_file()):
        raise InvalidOptionError(f"{'--sync' if sync else '--format review'} needs --output FILE.")
    return SyncedRows(file, FORMATS[kind], overwrite) if sync else ReviewSheet(file, overwrite)
