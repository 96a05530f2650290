"""`swincap-train clean`."""

import json
from typing import Annotated

from typer import Option

from swincap.system.commands import note
from training.commands.options import CaptionColumn, ImageColumn, Source
from training.data import cleaning
from training.data.language_detection import main_language
from training.data.notices import Notices
from training.data.readers import read_captions
from training.data.readers.rows import ColumnNames
from training.recipe import Recipe


def clean(
    captions: Source,
    language: Annotated[
        str | None, Option(help=Recipe.model_fields["language"].description)
    ] = None,
    keep_numbers: Annotated[bool, Option("--keep-numbers", help="Keep numbers as words.")] = False,
    image_column: ImageColumn = None,
    caption_column: CaptionColumn = None,
) -> None:
    """Print the captions as training sees them, a JSON object a line, and report each change."""
    language = Recipe(language=language).language
    notices = Notices()
    rows = notices.usable(read_captions(captions, ColumnNames(image_column, caption_column)))
    rules = language or main_language([row.caption for row in rows])
    cleaned = cleaning.clean(
        rows, rules, notices, keep_numbers=keep_numbers, drop_foreign=bool(language)
    )
    for row, words in zip(rows, cleaned, strict=True):
        if words:
            print(json.dumps({"image": row.image, "caption": " ".join(words)}, ensure_ascii=False))
    notices.log(limit=None)
    note(f"Kept {sum(map(bool, cleaned))} captions, by the rules of the language {rules}.")
