"""CIDEr-D as a reward. pycocoevalcap would count the whole corpus again for each step."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

Words = Sequence[int]
Vector = dict[tuple[int, ...], float]

_ORDERS = (1, 2, 3, 4)
_LENGTH_DEVIATION = 6


class CiderReward:
    def __init__(self, references: Sequence[Sequence[Words]]) -> None:
        """Each training photo's captions decide how much each phrase tells."""
        photos_with = Counter(
            phrase
            for captions in references
            for phrase in {p for words in captions for n in _ORDERS for p in _phrases(words, n)}
        )
        self._rarest = math.log(len(references))
        self._weights = {p: self._rarest - math.log(n) for p, n in photos_with.items() if n > 1}

    def __call__(self, candidates: Sequence[Words], references: Sequence[Words]) -> list[float]:
        truths = [(len(words), self._vectors(words)) for words in references]
        rewards = []
        for words in candidates:
            vectors, total = self._vectors(words), 0.0
            for length, truth in truths:
                total += _closeness(len(words), length) * sum(map(_similarity, vectors, truth))
            rewards.append(10 * total / len(_ORDERS) / len(truths))
        return rewards

    def totals(self, candidates: Sequence[Words], photos: Sequence[Sequence[Words]]) -> list[float]:
        """Each candidate's reward, summed over photos. The references are pooled by phrase."""
        pooled: defaultdict[tuple[int, ...], defaultdict[tuple[int, float], float]]
        pooled = defaultdict(lambda: defaultdict(float))
        for references in photos:
            for words in references:
                for vector in self._vectors(words):
                    norm = math.hypot(*vector.values()) * len(references)
                    for phrase, value in vector.items():
                        pooled[phrase][len(words), value] += norm and value / norm
        return [
            10
            / len(_ORDERS)
            * sum(
                min(own, value) * weight * _closeness(len(words), length) / norm
                for vector in self._vectors(words)
                if (norm := math.hypot(*vector.values()))
                for phrase, own in vector.items()
                for (length, value), weight in pooled[phrase].items()
            )
            for words in candidates
        ]

    def _vectors(self, words: Words) -> list[Vector]:
        return [
            {
                p: count * self._weights.get(p, self._rarest)
                for p, count in _phrases(words, n).items()
            }
            for n in _ORDERS
        ]


def _closeness(length: int, other: int) -> float:
    return math.exp(-((length - other) ** 2) / (2 * _LENGTH_DEVIATION**2))


def _phrases(words: Words, length: int) -> Counter[tuple[int, ...]]:
    return Counter(zip(*(words[start:] for start in range(length)), strict=False))


def _similarity(written: Vector, truth: Vector) -> float:
    """A cosine in which repeating a phrase earns nothing."""
    shared = sum(min(value, truth[p]) * truth[p] for p, value in written.items() if p in truth)
    return shared and shared / math.hypot(*written.values()) / math.hypot(*truth.values())
