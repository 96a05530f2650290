"""Start the embeddings from a GloVe or word2vec text file."""

import logging
import re
import unicodedata
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from swincap.text.tokens import tokenize
from swincap.text.vocabulary import SPECIALS, Vocabulary
from training.errors import DataError

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_log = logging.getLogger(__name__)


def read_word_vectors(file: Path, vocabulary: Vocabulary, language: str) -> Tensor:
    """(V, width), at the scale of fresh embeddings. A word that the file lacks starts at random.

    The file is read a line at a time, since published ones run to gigabytes.
    """
    wanted, width = set(vocabulary.words), 0
    found: dict[str, list[float]] = {}
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        lines = ((number, line.strip()) for number, line in enumerate(stream, 1) if line.strip())
        first = next(lines, (1, ""))
        if re.fullmatch(r"\d+\s+\d+", first[1]):  # word2vec's count and width
            first = next(lines, (2, ""))
        width = _width(file, first[1])
        for number, line in chain([first], lines):
            token = unicodedata.normalize("NFC", line.split(maxsplit=1)[0])
            spelt = tokenize(token, language, keep_numbers=True) if token.isalpha() else [token]
            if not spelt or spelt[0] not in wanted or (spelt[0] in found and spelt[0] != token):
                continue
            fields = line.split()[1:]
            if len(fields) > width and not _NUMBER.fullmatch(fields[0]):
                continue  # some GloVe tokens hold spaces
            if len(fields) != width or not all(map(_NUMBER.fullmatch, fields)):
                raise DataError(f"{file}, line {number}: expected a word and {width} numbers.")
            found[spelt[0]] = [float(field) for field in fields]
    if not found:
        raise DataError(f"{file} has none of the captions' words. Is it for this language?")
    _log.info("%s has vectors for %d of %d words.", file, len(found), len(wanted))
    known = np.array(list(found.values()), np.float32)
    vectors = torch.randn(len(SPECIALS) + len(wanted), width)
    vectors[vocabulary.encode(found)] = torch.from_numpy(known / (np.sqrt(np.mean(known**2)) or 1))
    return vectors * width**-0.5  # type: ignore[no-any-return]


def _width(file: Path, line: str) -> int:
    fields = line.split()[1:]
    words = [index for index, field in enumerate(fields) if not _NUMBER.fullmatch(field)]
    width = len(fields) - (words[-1] + 1 if words else 0)
    if width < 2:
        raise DataError(
            f"{file} does not start with a word and its numbers. Use GloVe's or word2vec's text "
            "format, in UTF-8 and unpacked."
        )
    return width
