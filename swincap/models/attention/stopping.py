"""Where a caption stops: before the first added phrase that the model is only guessing at."""

import itertools
import math
from collections.abc import Callable

from torch import Tensor

from swincap.analysis.mentions import Mentions
from swincap.models.attention.grounding import Grounding
from swincap.models.attention.phrases import phrases_of
from swincap.search.backtracking import Hypothesis, SearchResult
from swincap.text.languages.language import Language
from swincap.text.spelling import is_stop, is_word
from swincap.text.vocabulary import Vocabulary

_BARE = 0.2  # of the usual support is enough, where stopping would leave a label such as "a man"


class Stopping:
    """For a model with no judged captions to fit a `Reranker` on.

    A phrase's support is the product of the probabilities of its words, function words apart, and
    of the confidence of the least sure tag that it names. The first phrase is always kept.
    """

    def __init__(
        self, mentions: Mentions, vocabulary: Vocabulary, language: Language, least: float
    ) -> None:
        self._mentions, self._vocabulary = mentions, vocabulary
        self._language, self._least = language, least

    def places_to_keep(self, hypothesis: Hypothesis, confidences: Tensor) -> list[int]:
        words, language = self._vocabulary.decode(hypothesis.words), self._language
        named, ends = phrases_of(words, self._mentions, language)
        # A colour's tag is of the main thing alone, so it says nothing of a phrase.
        named = [(tag, span) for tag, span in named if not language.is_attribute(words[span[-1]])]
        content = [
            n for n, e in enumerate(words) if is_word(e) and e not in language.function_words
        ]
        for start, end in itertools.pairwise(ends):
            support = math.prod(hypothesis.probabilities[n] for n in content if start <= n < end)
            tags = [float(confidences[tag]) for tag, span in named if start <= span.start < end]
            is_bare = sum(n < start for n in content) < 2
            if support * min(tags, default=1) < self._least * (_BARE if is_bare else 1):
                return [*range(start), *([len(words) - 1] if is_stop(words[-1]) else [])]
        return [*range(len(words))]


def shortened(
    found: SearchResult,
    confidences: Tensor,
    shortener: Grounding | Stopping,
    is_banned: Callable[[Hypothesis], bool],
) -> SearchResult:
    """Dropping an article can bring the words of a banned phrase together. Such a sentence stays
    as the search wrote it.
    """
    kept, different = [], {}
    for hypothesis in found.hypotheses:
        places = shortener.places_to_keep(hypothesis, confidences)
        words, probabilities = hypothesis
        shorter = Hypothesis([words[i] for i in places], [probabilities[i] for i in places])
        if len(places) < len(words) and is_banned(shorter):
            places, shorter = [*range(len(words))], hypothesis
        kept.append(places)
        different[tuple(shorter.words)] = shorter
    maps = (m if m is None else m[kept[0]] for m in (found.attention, found.evidence))
    return SearchResult([*different.values()], *maps)
