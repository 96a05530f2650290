"""Skip the photos that cannot be read, and merge those that are the same picture."""

from dataclasses import replace
from pathlib import Path

from swincap.errors import ImageError
from swincap.images import read_photo
from swincap.system.commands import progress_bar
from swincap.system.hardware import cache_folder, usable_cores
from swincap.system.threads import map_chunks
from training.data.corpus import Corpus, Example
from training.data.digests import Digests
from training.data.splits import most_held_out
from training.errors import DataError

_SIZE = 224


def check_photos(corpus: Corpus, cache: Path | None = None) -> Corpus:
    digests = Digests(cache_folder(cache))

    def identify(example: Example) -> str | ImageError:
        try:
            return digests.of(example.path, str(_SIZE), lambda data: read_photo(data, _SIZE).pixels)
        except ImageError as error:
            return ImageError(str(error))

    merged: dict[str, Example] = {}
    with progress_bar() as bar:
        results = map_chunks(
            lambda chunk: [*map(identify, chunk)], corpus.examples, 16, usable_cores()
        )
        tracked = bar.track(results, len(corpus.examples), description="Checking photos")
        for example, result in zip(corpus.examples, tracked, strict=True):
            if isinstance(result, ImageError):
                detail = f"{example.path.name}: {result}"
                corpus.notices.add("Skipped, unreadable photo", example.rows[0], detail)
            elif twin := merged.get(result):
                split = most_held_out([twin.split, example.split])
                merged[result] = replace(twin, rows=twin.rows + example.rows, split=split)
            else:
                merged[result] = replace(example, identity=result)
    if not merged:
        corpus.notices.log()
        raise DataError("None of the photos can be read.")
    return replace(corpus, examples=list(merged.values()))
