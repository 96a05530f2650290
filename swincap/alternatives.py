"""Other sentences for a photo, further apart than the beams of one search tend to be."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from swincap.search import Found, Sentence

_COST_OF_REUSE = 1.5  # in log-probability, for each earlier sentence that has the word


def alternatives(
    search: Callable[[Tensor], list[Found]], found: Sequence[Found], count: int, free: Tensor
) -> list[list[Sentence]]:
    """For each photo, `count` more sentences: each by a search that shuns the words used so far.

    `free` (V,) is 1 for words such as "a" and "of", which any sentence needs.
    """
    chosen = [each.sentences[:1] for each in found]
    costs = torch.zeros(len(found), len(free), device=free.device)
    for _ in range(count):
        for photo, sentences in enumerate(chosen):
            costs[photo, sentences[-1].words] += _COST_OF_REUSE
        for sentences, first, again in zip(chosen, found, search(costs * (1 - free)), strict=True):
            taken = [sentence.words for sentence in sentences]
            sentences += [s for s in again.sentences + first.sentences if s.words not in taken][:1]
    return [sentences[1:] for sentences in chosen]
