"""What is trained, and its loss."""

import torch
from torch import Tensor, nn

from swincap.decoder import Decoder
from swincap.text import PAD, SPECIALS, START
from training.recipe import Recipe
from training.self_critical import SelfCritic

# In the self-critical stage, a few true captions of each photo keep the model's range of words.
_ANCHORS, _ANCHOR_WEIGHT = 2, 0.1


class Network(nn.Module):
    """The decoder, with the encoder before it when that is fine-tuned."""

    def __init__(
        self,
        encoder: nn.Module | None,
        decoder: Decoder,
        recipe: Recipe,
        critic: SelfCritic | None = None,
    ) -> None:
        super().__init__()
        self.encoder = encoder or nn.Identity()
        self.decoder = decoder
        self._recipe, self._critic = recipe, critic

    def start_training(self) -> None:
        self.train()
        for module in self.encoder.modules():
            if isinstance(module, nn.BatchNorm2d):  # a step's few photos make poor statistics
                module.eval()

    def forward(self, inputs: Tensor, words: Tensor, targets: Tensor) -> Tensor:
        recipe, features = self._recipe, self.encoder(inputs)
        memory = self.decoder.remember(features)
        if self._critic:
            reinforced = self._critic.loss(self.decoder, features, memory, targets)
            words, targets = words[:, :_ANCHORS], targets[:, :_ANCHORS]
        present = words != PAD
        logits, attention = self.decoder(memory, words)
        loss = self._cross_entropy(logits, targets[present])
        if recipe.doubly_stochastic:
            loss = loss + recipe.doubly_stochastic * coverage_penalty(attention, present)
        if recipe.noise_weight:
            logits, _ = self.decoder(memory, with_noise(words, recipe.noise_rate, logits.shape[-1]))
            loss = loss + recipe.noise_weight * self._cross_entropy(logits, targets[present])
        return reinforced + _ANCHOR_WEIGHT * loss if self._critic else loss

    def _cross_entropy(self, logits: Tensor, targets: Tensor) -> Tensor:
        smoothing = self._recipe.label_smoothing
        return nn.functional.cross_entropy(logits.float(), targets, label_smoothing=smoothing)


def coverage_penalty(attention: Tensor, present: Tensor) -> Tensor:
    """The doubly stochastic penalty: each cell's attention over a caption should sum to 1."""
    totals = (attention.float() * present[..., None]).sum(2)  # (B, K, N)
    return (1 - totals[present.any(-1)]).square().mean()


def with_noise(words: Tensor, rate: float, vocabulary_size: int) -> Tensor:
    """Replace some of a caption's words with random ones."""
    replaced = (
        (torch.rand_like(words, dtype=torch.float) < rate) & (words != PAD) & (words != START)
    )
    return torch.randint_like(words, len(SPECIALS), vocabulary_size).where(replaced, words)
