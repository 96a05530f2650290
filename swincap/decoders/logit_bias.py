"""Logit biases: what a classifier sees in a photo raises the words that name it.

Captions may show a zebra twice, but the classifier has seen a thousand. The decoder learns, over
all words together, when to trust the bias, so a rare word gains from the common ones. The settings
that turn these on are `class_hints` and `tag_hints`.
"""

import itertools
from collections import defaultdict

import torch
from torch import Tensor, nn

from swincap.analysis.tagger import Tagger
from swincap.features import pool
from swincap.specs import DecoderSpec
from swincap.text.vocabulary import PAD, SPECIALS, UNKNOWN, Vocabulary

CLASSES = 1000
WORDS_A_CLASS = 8
# Gains start high enough to write a word that training never met, and fall for those it does meet.
_FIRST_GAIN, _LATER_GAIN = 1.5, 4.0
_GAIN_RATE = 3.0  # how many times as fast as other weights a gain's logarithm learns


class ClassBias(nn.Module):
    """From the encoder's own ImageNet classifier."""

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

    def complete(self, logits: Tensor, *_: Tensor) -> Tensor:
        """Its names are single words."""
        return logits


class TagBias(nn.Module):
    """From a tagger.

    The first word of a tag's name is raised as far as the decoder's state trusts the bias. Each
    later word is raised only after the one before it, so that "coffee maker" is written whole,
    even if no caption had it.
    """

    starts: Tensor  # (2, any): a tag, and a word that starts its name
    pairs: Tensor  # (3, any): a tag, a word of its name, and the next
    following: Tensor  # (V, 2, any): the place among the bias of each pair of a word, and the next

    def __init__(self, spec: DecoderSpec, tagger: Tagger, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.tagger, self._words = tagger, len(vocabulary)
        names = [
            (tag, vocabulary.encode(form.split()))
            for tag, each in enumerate(tagger.names)
            for form in each.forms
        ]
        names = [(tag, ids) for tag, ids in names if UNKNOWN not in ids]
        starts = sorted({(tag, ids[0]) for tag, ids in names})
        pairs = sorted({(tag, *pair) for tag, ids in names for pair in itertools.pairwise(ids)})
        self.register_buffer("starts", torch.tensor(starts).long().view(-1, 2).T, False)
        self.register_buffer("pairs", torch.tensor(pairs).long().view(-1, 3).T, False)
        following = defaultdict(list)
        for place, (_, word, after) in enumerate(pairs, self._words):
            following[word].append((place, after))
        table = torch.full((self._words, max(map(len, following.values()), default=0), 2), PAD)
        table[..., 0] = self._words + len(pairs)
        for word, own in following.items():
            table[word, : len(own)] = torch.tensor(own)
        self.register_buffer("following", table.mT.contiguous(), False)
        self.gains = nn.Parameter(torch.zeros(2 * len(tagger.names)))
        self.topic = nn.Linear(spec.embedding_size, spec.embedding_size, bias=False)
        self.trust = nn.Linear(spec.hidden_size, 1)
        nn.init.constant_(self.trust.bias, 0.5)

    def forward(
        self, features: Tensor, embeddings: Tensor, confidences: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """A strength for each word, each pair and no pair, and a mix of the (V, E) embeddings."""
        if confidences is None:
            with torch.no_grad():
                confidences = self.tagger(features)
        first, later = (_GAIN_RATE * self.gains).exp().chunk(2)
        strengths, (tags, words) = (20 * confidences).log1p(), self.starts
        blank = strengths.new_zeros(len(features), self._words)
        starting = (strengths * first * _FIRST_GAIN)[:, tags]
        by_word = blank.scatter_reduce(1, words.expand_as(starting), starting, "amax")
        by_pair = (strengths * later * _LATER_GAIN)[:, self.pairs[0]]
        shares = blank.scatter_add(1, words.expand_as(starting), confidences[:, tags])
        topic = self.topic(shares.to(embeddings.dtype) @ embeddings)
        return torch.cat([by_word, by_pair, blank[:, :1]], 1).to(embeddings.dtype), topic

    def complete(
        self, logits: Tensor, words: Tensor, bias: Tensor, photos: Tensor | None = None
    ) -> Tensor:
        """Raise the logits of what follows each word in a name, by the (B, any) `bias`.

        The words are (B, K), or else in a row, with the photo of each in `photos`.
        """
        if photos is None:
            photos = torch.arange(len(bias), device=bias.device)[:, None]
        places, after = self.following[words].unbind(-2)
        gains = bias[photos[..., None], places]
        return logits.scatter_add_(-1, after, gains.to(logits.dtype))
