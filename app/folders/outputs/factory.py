"""From the flags of `swincap caption` to its output."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from app.folders.outputs.output import Output
from app.folders.outputs.review import ReviewSheet
from app.folders.outputs.row_file import RowFile
from app.folders.outputs.streamed_rows import StreamedRows
from app.folders.outputs.text_sidecars import TextSidecars
from app.folders.outputs.xmp_sidecars import XmpSidecars
from app.folders.rows.csv_formats import CSV, CSV_WITH_TEXT
from app.folders.rows.json_formats import Coco, JsonLines
from app.folders.run import RunOptions
from swincap.errors import InvalidOptionError

FormatName = Literal["jsonl", "csv", "coco", "txt", "xmp", "review"]

_BY_SUFFIX = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".json": "coco"}


def open_output(
    file: Path | None,
    name: FormatName | None,
    *,
    overwrite: bool,
    sync: bool,
    options: RunOptions,
) -> Output:
    kind = name or (_BY_SUFFIX.get(file.suffix.lower()) if file else "tabbed")
    if kind != "jsonl":  # no other format has the maps
        options = replace(options, attention=False)
    if name in ("txt", "xmp") and file:
        raise InvalidOptionError(f"--format {name} writes beside each photo. Leave out --output.")
    if name == "xmp":
        return XmpSidecars(options, overwrite=overwrite, sync=sync)
    if options.withhold:
        raise InvalidOptionError("--withhold-low-confidence is for --format xmp.")
    if sync and name in ("txt", "review"):
        raise InvalidOptionError(
            f"--sync cannot tell a person's {name} from its own. Try xmp or csv."
        )
    if name == "txt":
        return TextSidecars(overwrite)
    if kind is None:
        raise InvalidOptionError(f"Give --format, or end {file} in .jsonl, .csv or .json.")
    formats = {f.name: f for f in (JsonLines(), Coco(), CSV_WITH_TEXT if options.text else CSV)}
    if file is None or (file.exists() and not file.is_file()):
        if sync or kind == "review":
            flag = "--sync" if sync else "--format review"
            raise InvalidOptionError(f"{flag} needs --output FILE.")
        return StreamedRows(file, formats.get(kind))
    if kind == "review":
        return ReviewSheet(file, options, overwrite=overwrite)
    return RowFile(file, formats[kind], options, overwrite=overwrite, sync=sync)
