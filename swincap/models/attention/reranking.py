"""Which of the beams to give, and how much of it, by each word's chance of being false."""

import bisect
import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from swincap.analysis.analyser import Analysis
from swincap.analysis.mentions import Mentions
from swincap.captions.confidence import ConfidenceEstimator, WordErrors
from swincap.models.attention.phrases import Phrases, phrases_of
from swincap.search.backtracking import Hypothesis
from swincap.text.languages.language import Language
from swincap.text.vocabulary import Vocabulary

Floats = NDArray[np.float32]

_FUNCTION_WORD, _ATTRIBUTE, _NAME, _OTHER = _CLASSES = range(4)
_LAST_PHRASE = 2  # later ones count as this one
_DESCRIPTION = 3  # things said. With fewer, as in "a white house", it is only a label


class Findings(NamedTuple):
    """Of one photo."""

    tags: Floats  # the confidence that each is there
    beliefs: Floats  # the chance that each is the main subject
    familiarity: float

    @classmethod
    def of(cls, analysis: Analysis, estimator: ConfidenceEstimator) -> Self:
        familiarity = float(estimator.familiarity(estimator.embeddings(analysis.features[None])))
        tags, beliefs = (e.cpu().numpy() for e in (analysis.tags, analysis.beliefs.sigmoid()))
        return cls(tags, beliefs, familiarity)


class WordPredictors:
    """What is known of each word as it is written. No row depends on a later phrase."""

    def __init__(self, mentions: Mentions, vocabulary: Vocabulary, language: Language) -> None:
        self._mentions, self._vocabulary, self._language = mentions, vocabulary, language

    def __call__(self, hypothesis: Hypothesis, findings: Findings) -> tuple[Floats, Phrases]:
        """Each class of word has columns of its own."""
        words = self._vocabulary.decode(hypothesis.words)
        phrases = phrases_of(words, self._mentions, self._language)
        tags, _, familiarity = findings
        seen = {place: float(tags[tag]) for tag, span in phrases.named for place in span}
        rows, classes = [], []
        for place, (word, chance) in enumerate(zip(words, hypothesis.probabilities, strict=True)):
            phrase = min(bisect.bisect(phrases.ends, place), _LAST_PHRASE)
            tag = _log(seen[place]) - _log(1 - seen[place]) if place in seen else 0
            rows.append([1, _log(chance), chance, tag, place in seen, phrase, familiarity])
            classes.append(self._class_of(word, is_named=place in seen))
        predictors = np.zeros((len(rows), len(_CLASSES), len(rows[0])), np.float32)
        predictors[range(len(rows)), classes] = rows
        return predictors.reshape(len(rows), -1), phrases

    def _class_of(self, word: str, *, is_named: bool) -> int:
        if word in self._language.function_words:
            return _FUNCTION_WORD
        return _ATTRIBUTE if self._language.is_attribute(word) else _NAME if is_named else _OTHER


class Reranker:
    """Each beam, up to each end of a phrase, is a candidate.

    A true one is worth the logarithm of the number of things that it says, more if that makes it a
    description, and the chance that it names the main subject. A false one loses `errors.cost`.
    """

    def __init__(
        self, errors: WordErrors, mentions: Mentions, vocabulary: Vocabulary, language: Language
    ) -> None:
        self._errors, self._predictors = errors, WordPredictors(mentions, vocabulary, language)
        self._says_nothing = {*vocabulary.encode(language.function_words | language.fillers)}

    def __call__(self, hypotheses: Sequence[Hypothesis], findings: Findings) -> list[Hypothesis]:
        """Each at its best length, the best first and all different."""
        found = {}
        for whole in hypotheses:
            predictors, phrases = self._predictors(whole, findings)
            chances, candidates = self._errors.chances(predictors, whole.words).tolist(), []
            for end in phrases.ends:
                chance, worth = chances[end - 1], self._worth(whole.words[:end], phrases, findings)
                candidates.append((chance * worth - (1 - chance) * self._errors.cost, end))
            expected, end = max(candidates)
            kept = Hypothesis(whole.words[:end], whole.probabilities[:end])
            found[tuple(kept.words)] = expected, kept
        return [kept for _, kept in sorted(found.values(), key=lambda pair: -pair[0])]

    def chance(self, hypothesis: Hypothesis, findings: Findings) -> float:
        """That all of it is true."""
        predictors, _ = self._predictors(hypothesis, findings)
        return float(self._errors.chances(predictors, hypothesis.words)[-1])

    def _worth(self, words: list[int], phrases: Phrases, findings: Findings) -> float:
        named = {tag: span for tag, span in phrases.named if span.stop <= len(words)}
        inside_names = {place for span in named.values() for place in span[1:]}
        said = sum(
            word not in self._says_nothing and place not in inside_names
            for place, word in enumerate(words)
        )
        subject = sum(float(findings.beliefs[tag]) for tag in named)
        return math.log(max(said, 1)) + (said >= _DESCRIPTION) + subject


def _log(chance: float) -> float:
    return math.log(max(chance, 1e-4))
