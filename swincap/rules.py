"""What a sentence may say next. Shapes: B photos, K beams, T words so far, V vocabulary."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from swincap.manifest import SearchSpec
from swincap.text import END, SPECIALS

# Outweighs any sentence's log-probability, yet leaves a way out when every word is blocked.
_RELUCTANCE = 1000.0


class Rules:
    """Banned phrases are never written. A repeat or a dangling end is, if nothing else is left."""

    def __init__(
        self,
        vocabulary_size: int,
        device: torch.device,
        *,
        banned: Iterable[Sequence[int]] = (),
        dangling: Sequence[int] = (),
    ) -> None:
        by_length: defaultdict[int, list[Sequence[int]]] = defaultdict(list)
        for phrase in banned:
            by_length[len(phrase)].append(phrase)
        self._always = torch.zeros(vocabulary_size, device=device)
        self._always[
            [*range(len(SPECIALS)), *(word for (word,) in by_length.pop(1, []))]
        ] = -math.inf
        self._always[END] = 0
        self._phrases = [torch.tensor(each, device=device) for each in by_length.values()]
        self.dangling = torch.zeros(vocabulary_size, device=device)  # 1 for such a word
        self.dangling[list(dangling)] = 1

    def apply(self, log_probs: Tensor, said: Tensor, spec: SearchSpec) -> Tensor:
        """The merit (B, K, V) of each next word, after the words `said` (B, K, T)."""
        position, merit = said.shape[-1], log_probs + self._always
        if position == spec.max_length:
            merit[..., END + 1 :] = -math.inf
            return merit
        if position == spec.max_length - 1:
            merit -= _RELUCTANCE * self.dangling
        if position == 0:
            merit[..., END] = -math.inf
            return merit
        merit[..., END] -= _RELUCTANCE * self.dangling[said[..., -1]]
        if 0 < spec.no_repeat <= position:
            _block(merit, said, said.unfold(-1, spec.no_repeat, 1), _RELUCTANCE)
        for phrases in self._phrases:
            if phrases.shape[-1] <= position + 1:
                _block(merit, said, phrases.expand(*said.shape[:2], -1, -1), math.inf)
        return merit


def _block(merit: Tensor, said: Tensor, phrases: Tensor, cost: float) -> None:
    """Charge each word that would complete one of the (B, K, count, length) phrases."""
    tail = said[..., None, said.shape[-1] - phrases.shape[-1] + 1 :]
    begun = (phrases[..., :-1] == tail).all(-1)
    merit.scatter_add_(-1, phrases[..., -1], torch.where(begun, -cost, 0.0))
