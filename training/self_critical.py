"""Self-critical sequence training (Rennie et al., 2017): favour the sentences that score best.

A photo's candidates are the beams of the one search, and their mean reward is the baseline. The
end of a sentence counts as a word in the reward. Left out, a caption that stops at "with a" would
collect those words' credit for nothing.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from swincap.decoder import Decoder
from swincap.manifest import SearchSpec
from swincap.rules import Rules
from swincap.search import beam_search
from swincap.text import END, PAD
from training.batches import Lesson, pad_captions
from training.cider import CiderReward

_CANDIDATES = 5


class SelfCritic:
    def __init__(self, lessons: Sequence[Lesson], search: SearchSpec, rules: Rules) -> None:
        photos = {example.identity: captions for example, captions in lessons}
        self._reward = CiderReward([[[*ids, END] for ids in each] for each in photos.values()])
        self._search, self._rules = search.model_copy(update={"beam_size": _CANDIDATES}), rules

    def loss(self, decoder: Decoder, features: Tensor, references: Tensor) -> Tensor:
        """`references` is (B, K, T): each caption, END, then PAD."""
        found = beam_search([decoder.eval()], features.detach(), self._search, self._rules)
        candidates = [[sentence.words for sentence in each.sentences] for each in found]
        words, targets = (each.to(features.device) for each in pad_captions(candidates))
        advantages = torch.zeros(words.shape[:2])
        for photo, (written, truths) in enumerate(
            zip(candidates, references.tolist(), strict=True)
        ):
            truths = [ids[: ids.index(END) + 1] for ids in truths if END in ids]
            rewards = torch.tensor(self._reward([[*ids, END] for ids in written], truths))
            advantages[photo, : len(written)] = rewards - rewards.mean()
        present = words != PAD
        logits, _ = decoder.train()(decoder.remember(features), words)
        surprise = nn.functional.cross_entropy(logits.float(), targets[present], reduction="none")
        weights = advantages.to(words.device)[..., None] / present.sum(-1, True).clamp(min=1)
        return (weights.expand_as(words)[present] * surprise).sum() / advantages.numel()
