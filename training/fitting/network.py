"""What is trained, and its loss."""

import torch
from torch import Tensor, nn

from swincap.decoders.decoder import Decoder, Memory
from swincap.text.vocabulary import PAD, SPECIALS, START
from training.fitting.self_critical import SelfCritic
from training.recipe import Recipe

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
        styles: int = 0,
    ) -> None:
        super().__init__()
        self.encoder = encoder or nn.Identity()
        self.decoder = decoder
        # Added to each word of a caption in another style. The model's own adds nothing.
        self.styles = nn.Embedding(styles + 1, recipe.embedding_size, 0) if styles else None
        self._recipe, self._critic = recipe, critic

    def start_training(self) -> None:
        self.train()
        for module in self.encoder.modules():
            if isinstance(module, nn.BatchNorm2d):  # a step's few photos make poor statistics
                module.eval()

    def forward(
        self,
        inputs: Tensor,
        words: Tensor,
        targets: Tensor,
        weights: Tensor,
        styles: Tensor,
        tags: Tensor,
    ) -> Tensor:
        features = self.encoder(inputs)
        memory = self.decoder.memory_of(features, tags if len(tags) else None)
        lengths = (words != PAD).sum(-1)[:, : _ANCHORS if self._critic else None]
        # Photos differ in how many captions they have, and captions in length. Read as a short
        # half and a long one, they bring little padding.
        places = lengths.nonzero()[lengths[lengths > 0].argsort(stable=True)]
        loss: Tensor = features.new_zeros((), dtype=torch.float)
        for half in places.chunk(2):
            photos, captions = half.T
            own = lengths[photos, captions]
            sentences = (each[photos, captions, None, : own[-1]] for each in (words, targets))
            marks = (each[photos, captions, None] for each in (weights, styles))
            share = own.sum() / lengths.sum()
            loss = loss + share * self._word_loss(memory.select(photos), *sentences, *marks)
        if self._critic:
            return (
                self._critic.loss(self.decoder, features, memory, targets) + _ANCHOR_WEIGHT * loss
            )
        return loss

    def _word_loss(
        self, memory: Memory, words: Tensor, targets: Tensor, weights: Tensor, styles: Tensor
    ) -> Tensor:
        recipe, present = self._recipe, words != PAD
        style = self.styles(styles) if self.styles else None
        targets, weights = targets[present], weights[..., None].expand_as(words)[present]
        logits, attention = self.decoder(memory, words, style)
        loss = self._cross_entropy(logits, targets, weights)
        if recipe.doubly_stochastic:
            loss = loss + recipe.doubly_stochastic * coverage_penalty(attention, present)
        if recipe.noise_weight:
            noisy = with_noise(words, recipe.noise_rate, logits.shape[-1])
            logits, _ = self.decoder(memory, noisy, style)
            loss = loss + recipe.noise_weight * self._cross_entropy(logits, targets, weights)
        return loss

    def _cross_entropy(self, logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        smoothing = self._recipe.label_smoothing
        losses = nn.functional.cross_entropy(
            logits.float(), targets, reduction="none", label_smoothing=smoothing
        )
        return (weights * losses).mean()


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
