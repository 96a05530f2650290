"""What a sentence may say next. Shapes: B photos, K beams, T words so far, V vocabulary."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from swincap.specs import SearchSpec
from swincap.text.vocabulary import END, PAD, SPECIALS

# Outweighs any sentence's log-probability, yet leaves a way out when every word is blocked.
_SOFT_PENALTY = 1000.0


class Rules:
    """Banned phrases are never written. A repeat or a dangling end is, if nothing else is left."""

    def __init__(
        self,
        vocabulary_size: int,
        device: torch.device,
        *,
        banned: Iterable[Sequence[int]] = (),
        dangling: Sequence[int] = (),
        gendered: Sequence[Sequence[int]] = (),
        attributes: Sequence[Sequence[Sequence[int]]] = (),
        things: Sequence[Sequence[int]] = (),
        punctuation: Sequence[int] = (),
        stops: Sequence[int] = (),
    ) -> None:
        """`gendered` and `attributes` are as in a `Language`.

        Each of `things`, a singular and its plural, is named once. The rules look past
        `punctuation` tokens, of which `stops` are those that end a sentence.
        """
        by_length: defaultdict[int, list[Sequence[int]]] = defaultdict(list)
        for phrase in banned:
            by_length[len(phrase)].append(phrase)
        usable = [each for each in gendered if [each[-1]] not in map(list, by_length.get(1, []))]
        self._gendered = torch.tensor(usable, device=device).long().view(-1, 3).T.flatten()
        forms = [
            (word, attribute, value)
            for attribute, values in enumerate(attributes)
            for value, words in enumerate(values)
            for word in words
        ]
        self._forms, attribute, value = torch.tensor(forms, device=device).long().view(-1, 3).T
        self._same_attribute = (attribute[:, None] == attribute).float()
        self._same_value = self._same_attribute * (value[:, None] == value)
        self._always = torch.zeros(vocabulary_size, device=device)
        never = [*range(len(SPECIALS)), *(word for (word,) in by_length.pop(1, []))]
        self._always[never] = -math.inf
        self._always[END] = 0
        self._phrases = [torch.tensor(each, device=device) for each in by_length.values()]
        self._dangling = torch.zeros(vocabulary_size, device=device)  # the cost of ending on each
        self._dangling[list(dangling)] = _SOFT_PENALTY
        self._punctuation = None  # (V,): true of a punctuation token
        if punctuation:
            self._punctuation = torch.zeros(vocabulary_size, dtype=torch.bool, device=device)
            self._punctuation[list(punctuation)] = True
        self._ends = torch.tensor([END, *stops], device=device)
        self._things = None  # (V, 2): the words that each word rules out, or else PAD
        if things:
            pairs = torch.tensor(things, device=device)
            self._things = pairs.new_full((vocabulary_size, 2), PAD)
            self._things[pairs] = pairs[:, None]

    def apply(self, log_probs: Tensor, history: Tensor, spec: SearchSpec) -> Tensor:
        """The score (B, K, V) of each next word, after the words in `history` (B, K, T)."""
        position, scores = history.shape[-1], log_probs + self._always
        if spec.gender_certainty > 0.5 and len(self._gendered):
            self._avoid_guessed_gender(scores, log_probs, spec.gender_certainty)
        if spec.attribute_certainty and len(self._forms):
            self._avoid_guessed_attribute(scores, log_probs, spec.attribute_certainty)
        if position == spec.max_length:
            scores[..., END + 1 :] = -math.inf
            return scores
        if position == spec.max_length - 1:
            scores -= self._dangling
        if position == 0:
            scores[..., END] = -math.inf
            if self._punctuation is not None and spec.max_length == 1:
                scores.masked_fill_(self._punctuation, -math.inf)
            return scores
        if self._punctuation is not None:
            history = self._without_punctuation(scores, history, self._punctuation)
        ends = self._ends.expand(*history.shape[:2], -1)
        scores.scatter_add_(-1, ends, self._dangling[history[..., -1:]].neg_().expand_as(ends))
        if self._things is not None:
            named = self._things[history].flatten(-2)
            scores.scatter_(-1, named, scores.gather(-1, named).sub_(_SOFT_PENALTY))
        if 0 < spec.no_repeat <= position:
            _block(scores, history, history.unfold(-1, spec.no_repeat, 1), _SOFT_PENALTY)
        for phrases in self._phrases:
            if phrases.shape[-1] <= position + 1:
                _block(scores, history, phrases.expand(*history.shape[:2], -1, -1), math.inf)
        return scores

    @staticmethod
    def _without_punctuation(scores: Tensor, history: Tensor, punctuation: Tensor) -> Tensor:
        """PAD, then the words. Also sees to it that a word follows an opening mark."""
        is_punctuation = punctuation[history]
        if history.shape[-1] == 1:
            scores.masked_fill_(is_punctuation & punctuation, -math.inf)
            scores[..., END].masked_fill_(is_punctuation[..., 0], -math.inf)
        return history.masked_fill(is_punctuation, PAD).gather(
            -1, (~is_punctuation).byte().argsort(stable=True)
        )

    def _avoid_guessed_gender(self, scores: Tensor, log_probs: Tensor, certainty: float) -> None:
        """Where "man" and "woman" are both likely, "person" takes their probability."""
        places = self._gendered.expand(*scores.shape[:2], -1)
        man, woman, person = log_probs.gather(-1, places).chunk(3, -1)
        sure = (man - woman).abs_().sigmoid_() >= certainty
        gain = man.logaddexp(woman).logaddexp(person).sub_(person).masked_fill_(sure, 0)
        loss = torch.where(sure, 0.0, -_SOFT_PENALTY)
        scores.scatter_add_(-1, places, torch.cat([loss, loss, gain], -1))

    def _avoid_guessed_attribute(self, scores: Tensor, log_probs: Tensor, certainty: float) -> None:
        """Where "red" and "blue" are both likely, the thing is named with no colour."""
        chances = log_probs.index_select(-1, self._forms).exp_()
        margins = chances[..., None, :] * (self._same_value - certainty * self._same_attribute)
        scores.index_add_(-1, self._forms, (margins.sum(-1) < 0).float(), alpha=-_SOFT_PENALTY)


def _block(scores: Tensor, history: Tensor, phrases: Tensor, cost: float) -> None:
    """Charge each word that would complete one of the (B, K, count, length) phrases."""
    tail = history[..., None, history.shape[-1] - phrases.shape[-1] + 1 :]
    begun = (phrases[..., :-1] == tail).all(-1)
    scores.scatter_add_(-1, phrases[..., -1], torch.where(begun, -cost, 0.0))
