"""A sentence's phrases. Each runs up to the end of a tag's name, as "on a table" does."""

from collections.abc import Sequence
from typing import NamedTuple

from swincap.analysis.mentions import Mentions
from swincap.text.languages.language import Language
from swincap.text.spelling import is_word


class Phrases(NamedTuple):
    named: list[tuple[int, range]]  # each tag, with the places of its words
    ends: list[int]  # the lengths at which the sentence is whole, its own length last


def phrases_of(words: Sequence[str], mentions: Mentions, language: Language) -> Phrases:
    named = [*mentions.spans(words)]
    ends = [
        span.stop
        for _, span in named
        if span.stop < len(words)
        and is_word(words[span.stop])
        and not language.is_attribute(words[span[-1]])
        and language.may_end_between(words[span[-1]], words[span.stop])
    ]
    return Phrases(named, [*ends, len(words)])
