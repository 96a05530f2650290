"""A tagger at work beside a decoder: the answer's tags, and what they say of its words.

Shapes: B photos, T tags, V vocabulary.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from swincap.captions.answer import Caption, Tag
from swincap.captions.boxes import box_around, grids_of
from swincap.captions.options import Options
from swincap.images import Photo
from swincap.search.backtracking import Hypothesis, SearchResult
from swincap.tags.kinds import Kind
from swincap.tags.mentions import ALSO_ADJECTIVES, Mentions
from swincap.tags.tagger import Tagger
from swincap.text.bans import Bans
from swincap.text.languages.english import English
from swincap.text.vocabulary import Vocabulary

# Of a tag in an answer. The confidences were fitted on photos, and stray on text and charts.
_LEAST_CONFIDENCE = {None: 0.02, "photo": 0.02, "drawing": 0.1, "blank": math.inf}
_LEAST_ELSEWHERE = 0.6
_SEEN = 0.6  # above this confidence, naming a thing costs nothing
_GUESS, _GLIMPSED = 0.1, 0.3  # a word's probability, and a tag's confidence
_MOST_OF_A_MAP = 0.9
KEYWORDS = 10  # tags to ask for, where the caller names no number
_KEYWORD = 0.3  # the least confidence of a tag that is given without it


def keywords_of(caption: Caption) -> list[str]:
    return [tag.name for tag in caption.tags or [] if tag.confidence >= _KEYWORD]


class Tagging:
    def __init__(self, tagger: Tagger, vocabulary: Vocabulary, bans: Bans) -> None:
        self._tagger, self._vocabulary = tagger, vocabulary
        names, device = tagger.names, tagger.weight.device
        self._mentions = Mentions(names)
        barred = [any(map(bans.forbid, each.forms)) for each in names]
        self._allowed = ~torch.tensor(barred)
        self._things = torch.tensor([each.phrase is not None for each in names])
        # Only a probe can say that a thing is absent. Any tag with the word in it vouches for it.
        probed = [names[tag] for tag in tagger.probed.tolist() if names[tag].phrase]
        checked = {form for each in probed for form in each.forms + each.synonyms} - ALSO_ADJECTIVES
        checked &= set(vocabulary.words)
        vouched = {
            (tag, *vocabulary.encode([word]))
            for tag, each in enumerate(names)
            for form in each.forms + each.synonyms
            for word in checked.intersection(form.split())
        }
        self._vouched = torch.tensor(sorted(vouched), device=device).long().view(-1, 2).T
        # A hint lasts the whole sentence, and would have it say "a stove with a stove".
        # A word that leads a common name may come twice, as "baseball" does.
        leading = {word for tag in tagger.probed.tolist() for word in names[tag].name.split()[:-1]}
        nouns = {
            each.name.split()[-1]: each.forms[-1].split()[-1]
            for each in sorted(names, key=lambda each: each.plural is not None)
            if each.phrase and each.name.split()[-1] not in leading
        }
        self.nouns = [vocabulary.encode(pair) for pair in nouns.items()]

    def confidences(self, features: Tensor) -> Tensor:
        """(B, T). Photo by photo, since a batch would alter the last bits."""
        return torch.cat([self._tagger(each) for each in features.split(1)])

    def doubts(self, confidences: Tensor) -> Tensor:
        """(B, V): how far, in log-odds, each word's thing is from being seen. Else 0."""
        tags, words = self._vouched
        doubts = (torch.tensor(_SEEN).logit() - confidences[:, tags].logit(1e-4)).relu()
        blank = doubts.new_zeros(len(doubts), len(self._vocabulary))
        return blank.scatter_reduce(1, words.expand_as(doubts), doubts, "amin", include_self=False)

    def tidied(self, found: SearchResult, confidences: Tensor) -> SearchResult:
        """With no guess at a sentence's end, and no article before "meat" or "scissors"."""
        kept = [self._places_to_keep(each, confidences) for each in found.hypotheses]
        tidy = (
            Hypothesis([words[i] for i in places], [probabilities[i] for i in places])
            for (words, probabilities), places in zip(found.hypotheses, kept, strict=True)
        )
        different = {tuple(each.words): each for each in tidy}
        maps = (m if m is None else m[kept[0]] for m in (found.attention, found.evidence))
        return SearchResult([*different.values()], *maps)

    def _places_to_keep(self, hypothesis: Hypothesis, confidences: Tensor) -> list[int]:
        words, names = self._vocabulary.decode(hypothesis.words), self._tagger.names
        things = [
            (tag, span)
            for tag, span in self._mentions.spans(words)
            if all(w in English.function_words or w.endswith("ing") for w in words[span.stop :][:1])
        ]
        end = len(words)
        if hypothesis.probabilities[-1] < _GUESS:  # stop after the last thing that was seen
            seen = [(tag, span.stop) for tag, span in things if confidences[tag] >= _GLIMPSED]
            end = next((n for tag, n in reversed(seen) if names[tag].phrase or n == end), end)
        articles = {span.start - 1 for tag, span in things if names[tag].phrase == names[tag].name}
        return [i for i in range(end) if not (i in articles and words[i] == "a")]

    def support(self, confidences: Tensor, words: Sequence[int]) -> list[float]:
        """For the judge: how well one photo's tags agree with a sentence."""
        confidences = confidences.cpu()
        named = torch.zeros_like(self._things)
        mentioned = list(self._mentions(self._vocabulary.decode(words)))
        named[mentioned] = True
        said = confidences[named & self._things].tolist() or [0.0]
        unsaid = float((confidences * (self._things & ~named)).max())
        first = float(confidences[mentioned[0]]) if mentioned else 0.0
        return [max(said), min(said), unsaid, first]

    def evidence(
        self, maps: Tensor, features: Tensor, confidences: Tensor, words: Sequence[int]
    ) -> Tensor:
        """A word that names a tag rests on its hint too, so it shares that tag's map."""
        if spans := list(self._mentions.spans(self._vocabulary.decode(words))):
            maps = maps.clone()
            located = self.locate(features, [tag for tag, _ in spans])
            for (tag, span), own in zip(spans, located, strict=True):
                share = _MOST_OF_A_MAP * min(1, float(confidences[tag]) / _SEEN)
                maps[span.start : span.stop].lerp_(own, share)
        return maps

    def surest_thing(self, confidences: Tensor) -> tuple[str, int, float]:
        """Its phrase, its index and its confidence."""
        confidence, tag = (confidences.cpu() * (self._things & self._allowed)).max(0)
        return self._tagger.names[tag].phrase or "", int(tag), float(confidence)

    def locate(self, features: Tensor, tags: Sequence[int]) -> Tensor:
        return self._tagger.locate(features, torch.tensor(tags, device=features.device)).cpu()

    def tags(
        self,
        photo: Photo,
        features: Tensor,
        confidences: Tensor,
        kind: Kind | None,
        options: Options,
    ) -> list[Tag]:
        values, order = (confidences.cpu() * self._allowed).sort(descending=True, stable=True)
        order = order[values >= _LEAST_CONFIDENCE.get(kind, _LEAST_ELSEWHERE)][: options.tags]
        tags = [
            Tag(name=self._tagger.names[tag].name, confidence=round(value, 4))
            for tag, value in zip(order.tolist(), values.tolist(), strict=False)
        ]
        if tags and options.attention:
            for tag, grid in zip(
                tags, grids_of(self.locate(features, order.tolist())), strict=True
            ):
                tag.box = box_around(grid, photo.width, photo.height)
        return tags
