"""Self-critical sequence training (Rennie et al., 2017): favour the sentences that score best.

A photo's candidates are drawn from the model, and their mean reward is the baseline. The end of a
sentence counts as a word in the reward. Left out, a caption that stops at "with a" would collect
those words' credit for nothing.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from swincap.decoders.decoder import Decoder, Memory
from swincap.search.beam import beam_search
from swincap.search.rules import Rules
from swincap.specs import SearchSpec
from swincap.text.vocabulary import END, PAD
from training.data.samples import Sample
from training.evaluation.cider import CiderReward
from training.fitting.batches import pad_captions

_CANDIDATES = 5
# Label smoothing leaves a long tail of unlikely words. Drawn from, it spoils long sentences more
# often than short ones, and the model learns to say little.
_TEMPERATURE = 0.7
_LIKELIEST = 20


class Sampling(Rules):
    """With Gumbel noise on each word's scores, a search of width 1 draws a sample."""

    def apply(self, log_probs: Tensor, history: Tensor, spec: SearchSpec) -> Tensor:
        scores = super().apply(log_probs, history, spec)
        best, words = scores.topk(min(_LIKELIEST, scores.shape[-1]))
        noise = -torch.empty_like(best).exponential_().clamp(min=1e-20).log()
        return scores.fill_(-math.inf).scatter_(-1, words, best + _TEMPERATURE * noise)


class SelfCritic:
    def __init__(self, samples: Sequence[Sample], search: SearchSpec, rules: Sampling) -> None:
        photos = {example.identity: targets for example, targets in samples}
        self._reward = CiderReward([[[*t.words, END] for t in each] for each in photos.values()])
        self._search = search.model_copy(update={"beam_size": 1})
        self._rules = rules

    def loss(
        self, decoder: Decoder, features: Tensor, memory: Memory, references: Tensor
    ) -> Tensor:
        """`references` is (B, K, T): each caption, END, then PAD."""
        copies = features.detach().repeat_interleave(_CANDIDATES, 0)
        drawn = beam_search([decoder.eval()], copies, self._search, self._rules, maps=False)
        candidates = [
            [each.hypotheses[0].words for each in drawn[start : start + _CANDIDATES]]
            for start in range(0, len(drawn), _CANDIDATES)
        ]
        rewards = torch.tensor(
            [
                self._reward(
                    [[*ids, END] for ids in written],
                    [ids[: ids.index(END) + 1] for ids in truths if END in ids],
                )
                for written, truths in zip(candidates, references.tolist(), strict=True)
            ],
            device=features.device,
        )
        words, targets = (each.to(features.device) for each in pad_captions(candidates))
        present = words != PAD
        logits, _ = decoder.train()(memory, words)
        surprise = nn.functional.cross_entropy(
            logits.float() / _TEMPERATURE, targets[present], reduction="none"
        )
        advantages = (rewards - rewards.mean(1, True))[..., None].expand_as(words)
        return (advantages[present] * surprise).mean()
