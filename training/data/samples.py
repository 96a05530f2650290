"""The training captions as ids, and the vocabulary that gives them."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from swincap.specs import MAX_LENGTH
from swincap.text.languages import language_of
from swincap.text.spelling import Spelling, is_spelling, is_word
from swincap.text.vocabulary import UNKNOWN, Vocabulary
from training.data.corpus import Example
from training.data.notices import Notices
from training.data.readers.rows import Row
from training.data.sentences import with_sentences
from training.data.sources import files_named
from training.data.tokenizing import lower_case_tokens, typed_tokens
from training.errors import DataError
from training.recipe import Recipe

_RARELY = 0.005  # of a word's uses: fewer at the end of a caption are slips
_COMMON = 0.01  # of all words: where a language's function words are not known, these stand in
_log = logging.getLogger(__name__)


class Target(NamedTuple):
    """One caption."""

    words: list[int]
    weight: float = 1.0  # in the loss
    style: int = 0  # 0 is the one that the model writes in


class Sample(NamedTuple):
    example: Example
    targets: list[Target]


def prepare_samples(
    examples: Sequence[Example],
    recipe: Recipe,
    language: str,
    known: Sequence[str],
    notices: Notices,
    known_spelling: Spelling | None = None,
) -> tuple[list[Sample], Vocabulary, Spelling | None]:
    """The `known` words, from a model being adapted, keep their ids."""
    if recipe.sentences:
        examples = with_sentences(examples, recipe.sentences, language)
    rows = [row for example in examples for row in example.rows]
    spelling = None
    if recipe.as_typed:
        captions, spelling = typed_tokens(rows, recipe, language, notices, known_spelling)
    else:
        captions = lower_case_tokens(rows, recipe, language, notices)
    _check_and_cut(rows, captions, notices)
    files = {row.file for row in rows}
    repeats, weights = (
        _by_file(recipe.repeat, "--repeat", files),
        _by_file(recipe.weight, "--weight", files),
    )
    other = files_named(recipe.other_style, "--other-style", files) | (files & {recipe.sentences})
    styles = {file: number for number, file in enumerate(sorted(other), 1)}

    def times(row: Row) -> int:
        return int(repeats.get(row.file, 1))

    counts = Counter(
        word for row, words in zip(rows, captions, strict=True) for word in words * times(row)
    )
    kept = sum(map(bool, captions))
    least = recipe.min_count or min(5, 1 + kept // 2000)
    common = sorted((w for w in counts if counts[w] >= least), key=lambda w: (-counts[w], w))
    vocabulary = Vocabulary([*known, *common])
    if not any(map(is_word, vocabulary.words)):
        raise DataError(f"No word occurs {least} times in the captions. Lower --min-count.")
    _drop_rare_punctuation(rows, captions, vocabulary, notices)
    samples, stream = [], iter(captions)
    for example in examples:
        targets = [
            Target(vocabulary.encode(words), weights.get(row.file, 1.0), styles.get(row.file, 0))
            for row in example.rows
            if (words := next(stream))
        ]
        samples += [Sample(example, targets)] * max(map(times, example.rows)) if targets else []
    _log.info("Training on %d captions, with %d words.", kept, sum(map(is_word, vocabulary.words)))
    if spelling:
        tokens = set(vocabulary.words)  # so that a rare name is in no file of the bundle
        fold = language_of(language).fold_articles if recipe.fold_articles else list
        usual = {
            token: word
            for token, word in sorted(spelling.usual.items())
            if fold([token])[0] in tokens
        }
        spelling = spelling.model_copy(update={"usual": usual})
    return samples, vocabulary, spelling


def dangling_words(
    samples: Sequence[Sample], vocabulary: Vocabulary, language: str, known: Sequence[str]
) -> list[str]:
    """Function words that captions all but never end on: in English, "a", "with" and the like."""
    punctuation = {*vocabulary.punctuation}
    targets = (target for sample in samples for target in sample.targets)
    captions = [[word for word in each.words if word not in punctuation] for each in targets]
    counts, ends = Counter(w for ids in captions for w in ids), Counter(ids[-1] for ids in captions)
    if function_words := language_of(language).function_words:
        candidates = set(vocabulary.encode(function_words))
    else:
        least = max(_COMMON * counts.total(), 0.5 / _RARELY)
        candidates = {w for w, count in counts.items() if count > least} | {
            *vocabulary.encode(known)
        }
    found = {word for word in candidates - {UNKNOWN} if ends[word] <= _RARELY * counts[word]}
    return vocabulary.decode(sorted(found))


def _check_and_cut(rows: Sequence[Row], captions: list[list[str]], notices: Notices) -> None:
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


def _drop_rare_punctuation(
    rows: Sequence[Row], captions: list[list[str]], vocabulary: Vocabulary, notices: Notices
) -> None:
    """A rare word keeps its place, as an unknown one."""
    known = set(vocabulary.words)
    for row, tokens in zip(rows, captions, strict=True):
        for token in (token for token in tokens if token not in known):
            kind = "word" if is_word(token) else "spelling" if is_spelling(token) else "punctuation"
            notices.add(f"Not learned, rare {kind} (see --min-count)", row, token)
        tokens[:] = [token for token in tokens if token in known or is_word(token)]


def _by_file(setting: str, flag: str, files: Collection[Path]) -> dict[Path, float]:
    """From `ward.csv=4,garden.csv=2`."""
    pairs = (each.split("=") for each in setting.split(",") if each)
    return {file: float(value) for name, value in pairs for file in files_named(name, flag, files)}
