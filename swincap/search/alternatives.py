"""Other sentences for a photo, further apart than the beams of one search tend to be."""

from collections.abc import Callable, Container, Sequence

import torch
from torch import Tensor

from swincap.search.backtracking import Hypothesis, SearchResult

_COST_OF_REUSE = 1.5  # in log-probability, for each earlier sentence that has the word


def alternatives(
    search: Callable[[Tensor], list[SearchResult]],
    results: Sequence[SearchResult],
    count: int,
    function_words: Tensor,
    punctuation: Container[int] = (),
) -> list[list[Hypothesis]]:
    """For each photo, `count` more sentences: each by a search that shuns the words used so far.

    `function_words` (V,) is 1 for words such as "a" and "of", which any sentence needs. Two
    sentences that differ in `punctuation` alone count as one.
    """

    def words_in(sentence: Hypothesis) -> list[int]:
        return [word for word in sentence.words if word not in punctuation]

    chosen = [each.hypotheses[:1] for each in results]
    penalties = torch.zeros(len(results), len(function_words), device=function_words.device)
    for _ in range(count):
        for photo, sentences in enumerate(chosen):
            penalties[photo, sentences[-1].words] += _COST_OF_REUSE
        for sentences, first, again in zip(
            chosen, results, search(penalties * (1 - function_words)), strict=True
        ):
            taken, found = [*map(words_in, sentences)], again.hypotheses + first.hypotheses
            sentences += [each for each in found if words_in(each) not in taken][:1]
    return [sentences[1:] for sentences in chosen]
