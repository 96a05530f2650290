"""What the encoder's ImageNet classifier sees in a photo, as a hint for the words that name it.

Captions may show a zebra twice, but the classifier has seen a thousand. How far to trust a hint
is learned over all words together, so a rare word gains from the common ones.
"""

import torch
from torch import Tensor, nn

from swincap.features import pool
from swincap.specs import DecoderSpec
from swincap.text.vocabulary import SPECIALS

CLASSES = 1000
WORDS_A_CLASS = 8


class Hints(nn.Module):
    names: Tensor  # (classes, words a class): ids in the vocabulary, filled up with PAD

    def __init__(self, spec: DecoderSpec, feature_size: int) -> None:
        super().__init__()
        self.classifier = nn.Linear(feature_size, CLASSES).requires_grad_(False)
        self.register_buffer("names", torch.zeros(CLASSES, WORDS_A_CLASS, dtype=torch.long))
        self.topic = nn.Linear(spec.embedding_size, spec.embedding_size, bias=False)
        self.trust = nn.Linear(spec.hidden_size, 1)
        nn.init.constant_(self.trust.bias, 0.5)

    def forward(
        self, features: Tensor, embeddings: Tensor, _: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """From (B, N, C): a strength (B, V) for each word, and their mix of (V, E) embeddings."""
        beliefs = self.classifier(pool(features)).float().softmax(-1)
        shares = beliefs.new_zeros(len(features), len(embeddings))
        shares.index_add_(1, self.names.flatten(), beliefs.repeat_interleave(WORDS_A_CLASS, 1))
        shares[:, : len(SPECIALS)] = 0
        strength = (100 * shares).log1p().to(embeddings.dtype)  # a belief of 1% still counts
        return strength, self.topic(shares.to(embeddings.dtype) @ embeddings)

    def complete(self, logits: Tensor, words: Tensor, hints: Tensor) -> Tensor:
        """Its names are single words."""
        return logits
