"""Captions with no photos: each joins the photo whose own captions it is most like, by TF-IDF."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from swincap.system.files import read_text
from swincap.text.languages import language_of
from swincap.text.tokens import tokenize
from training.data.corpus import Example
from training.data.readers.rows import Row
from training.data.words import with_spaces
from training.errors import DataError

_MOST_A_PHOTO = 5
_LEAST_SIMILARITY = 0.3  # a cosine; below it, a sentence shares a word or two by chance
_CHUNK = 2000  # sentences compared at once


def with_sentences(examples: Sequence[Example], file: Path, language: str) -> list[Example]:
    lines = [
        (n, line.strip()) for n, line in enumerate(read_text(file).splitlines(), 1) if line.strip()
    ]
    if not lines:
        raise DataError(f"{file} holds no sentences.")
    texts = [" ".join(row.caption for row in example.rows) for example in examples]
    matches = match_sentences(texts, [line for _, line in lines], language)
    joined = []
    for example, own in zip(examples, matches, strict=True):
        image, best = example.rows[0].image, (lines[index] for index in own[:_MOST_A_PHOTO])
        rows = [Row(image, line, file, f"line {n}", train_only=True) for n, line in best]
        joined.append(replace(example, rows=example.rows + rows))
    return joined


def match_sentences(
    texts: Sequence[str], sentences: Sequence[str], language: str
) -> list[list[int]]:
    """For each text, the sentences that are more like it than like any other, closest first."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    skipped = language_of(language).function_words

    def content_words(text: str) -> list[str]:
        words = tokenize(with_spaces(text), language, keep_numbers=False)
        return [word for word in words if word not in skipped]

    vectorizer = TfidfVectorizer(analyzer=content_words, sublinear_tf=True, dtype=np.float32)
    vectors = vectorizer.fit_transform([*texts, *sentences])
    photos, pairs = vectors[: len(texts)].T.tocsr(), list[tuple[float, int, int]]()
    for start in range(len(texts), vectors.shape[0], _CHUNK):
        similarity = (vectors[start : start + _CHUNK] @ photos).toarray()
        indexes = itertools.count(start - len(texts))
        pairs += zip(
            similarity.max(1).tolist(), similarity.argmax(1).tolist(), indexes, strict=False
        )
    matches: list[list[int]] = [[] for _ in texts]
    for closeness, text, sentence in sorted(pairs, reverse=True):
        if closeness >= _LEAST_SIMILARITY:
            matches[text].append(sentence)
    return matches
