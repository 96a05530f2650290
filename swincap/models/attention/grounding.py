"""A finished sentence, held against the tags that its words name."""

from collections.abc import Sequence

import torch
from torch import Tensor

from swincap.analysis.analyser import Analysis
from swincap.analysis.mentions import Mentions
from swincap.analysis.tagger import Tagger
from swincap.models.attention.penalties import SEEN
from swincap.search.backtracking import Hypothesis
from swincap.text.languages.english import English
from swincap.text.vocabulary import Vocabulary

_GUESS = 0.1  # a last word of less than this probability is a guess
_GLIMPSED = 0.3  # the least confidence of a thing that a trimmed sentence may end on
_MOST_OF_A_MAP = 0.9


class Grounding:
    """`confidences` are one photo's, for each tag."""

    def __init__(self, tagger: Tagger, vocabulary: Vocabulary) -> None:
        self._tagger, self._vocabulary = tagger, vocabulary
        self.mentions = Mentions(tagger.names)
        self._things = torch.tensor([each.phrase is not None for each in tagger.names])

    def support(self, confidences: Tensor, words: Sequence[int]) -> list[float]:
        """The confidences of the surest and least sure things named, the surest thing left out,
        and the first tag named.
        """
        confidences = confidences.cpu()
        named = torch.zeros_like(self._things)
        mentioned = list(self.mentions(self._vocabulary.decode(words)))
        named[mentioned] = True
        said = confidences[named & self._things].tolist() or [0.0]
        unsaid = float(confidences.masked_fill(named | ~self._things, 0).max())
        first = float(confidences[mentioned[0]]) if mentioned else 0.0
        return [max(said), min(said), unsaid, first]

    def evidence(self, maps: Tensor, analysis: Analysis, words: Sequence[int]) -> Tensor:
        """A word that names a tag rests on that tag's logit bias too, so it shares its map."""
        if spans := list(self.mentions.spans(self._vocabulary.decode(words))):
            maps = maps.clone()
            tags = [tag for tag, _ in spans]
            located = self._tagger.locate(analysis.features, analysis.shares, tags)
            for (tag, span), own in zip(spans, located, strict=True):
                share = _MOST_OF_A_MAP * min(1, float(analysis.tags[tag]) / SEEN)
                maps[span.start : span.stop].lerp_(own, share)
        return maps

    def places_to_keep(self, hypothesis: Hypothesis, confidences: Tensor) -> list[int]:
        """With no guess at a sentence's end, and no article before "meat" or "scissors"."""
        words, names = self._vocabulary.decode(hypothesis.words), self._tagger.names
        things = [
            (tag, span)
            for tag, span in self.mentions.spans(words)
            if all(w in English.function_words or w.endswith("ing") for w in words[span.stop :][:1])
        ]
        end = len(words)
        if hypothesis.probabilities[-1] < _GUESS:  # stop after the last thing that was seen
            seen = [(tag, span.stop) for tag, span in things if confidences[tag] >= _GLIMPSED]
            end = next((n for tag, n in reversed(seen) if names[tag].phrase or n == end), end)
        articles = {span.start - 1 for tag, span in things if names[tag].phrase == names[tag].name}
        return [i for i in range(end) if not (i in articles and words[i] == "a")]
