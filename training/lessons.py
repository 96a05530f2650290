"""The training captions as ids, and the vocabulary that gives them."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from swincap.manifest import MAX_LENGTH
from swincap.text import UNKNOWN, Vocabulary, tokenize
from training.batches import Lesson
from training.cleaning import clean
from training.corpus import Example
from training.errors import DataError
from training.notices import Notices
from training.readers import Row
from training.recipe import Recipe

_RARELY = 0.005
_log = logging.getLogger(__name__)


def prepare_lessons(
    examples: Sequence[Example],
    recipe: Recipe,
    language: str,
    known: Sequence[str],
    notices: Notices,
) -> tuple[list[Lesson], Vocabulary]:
    """The `known` words, from a model being adapted, keep their ids."""
    rows = [row for example in examples for row in example.rows]
    if recipe.clean:
        captions = clean(
            rows,
            language,
            notices,
            keep_numbers=recipe.keep_numbers,
            drop_foreign=bool(recipe.language),
        )
    else:
        captions = [tokenize(r.caption, language, keep_numbers=recipe.keep_numbers) for r in rows]
    kept = sum(map(bool, captions))
    if 2 * kept < len(rows) or not kept:
        notices.log()
        raise DataError(
            f"Only {kept} of {len(rows)} training captions are usable. Check --language."
        )
    for row, words in zip(rows, captions, strict=True):
        if len(words) > MAX_LENGTH:
            notices.add(f"Cut to {MAX_LENGTH} words", row, " ".join(words[:8]) + "...")
            del words[MAX_LENGTH:]
    times = _repeats(recipe.repeat, rows)
    counts = Counter(
        word for row, words in zip(rows, captions, strict=True) for word in words * times(row)
    )
    least = recipe.min_count or min(5, 1 + kept // 2000)
    common = sorted((w for w in counts if counts[w] >= least), key=lambda w: (-counts[w], w))
    vocabulary = Vocabulary([*known, *common])
    if not vocabulary.words:
        raise DataError(f"No word occurs {least} times in the captions. Lower --min-count.")
    stream = iter(captions)
    lessons = [
        (example, [vocabulary.encode(words) for _ in example.rows if (words := next(stream))])
        for example in examples
    ]
    _log.info("Training on %d captions, with %d words.", kept, len(vocabulary.words))
    return [
        (example, ids)
        for example, ids in lessons
        if ids
        for _ in range(max(map(times, example.rows)))
    ], vocabulary


def dangling_words(
    lessons: Sequence[Lesson], vocabulary: Vocabulary, known: Sequence[str]
) -> list[str]:
    """Common words that captions all but never end on: in English, "a", "with" and the like."""
    captions = [ids for _, each in lessons for ids in each]
    counts, ends = Counter(w for ids in captions for w in ids), Counter(ids[-1] for ids in captions)
    found = {word for word in counts if ends[word] + 0.5 < _RARELY * counts[word]}
    found |= {word for word in vocabulary.encode(known) if ends[word] <= _RARELY * counts[word]}
    return vocabulary.decode(sorted(found - {UNKNOWN}))


def _repeats(setting: str, rows: Sequence[Row]) -> Callable[[Row], int]:
    pairs = (each.split("=") for each in setting.split(",") if each)
    times = {Path(name.strip()).name: int(count) for name, count in pairs}
    if absent := times.keys() - {row.file.name for row in rows}:
        raise DataError(f"--repeat names {min(absent)}, which gives no training captions.")
    return lambda row: times.get(row.file.name, 1)
