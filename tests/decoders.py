"""Small real decoders: with seeded weights, or with weights whose results can be worked out."""

import torch
from hypothesis import settings
from hypothesis import strategies as st

from swincap.decoders.factory import new_decoder
from swincap.specs import DecoderSpec
from swincap.text.vocabulary import END, SPECIALS

FIRST_WORD = len(SPECIALS)
seeds = st.integers(0, 10_000)
shapes = st.builds(
    DecoderSpec,
    decoder=st.sampled_from(["lstm", "transformer"]),
    class_hints=st.booleans(),
    layers=st.integers(1, 3),
    hidden_size=st.just(12),
    embedding_size=st.just(8),
    memory_size=st.just(6),
    attention=st.sampled_from(["dot", "additive"]),
    gate=st.booleans(),
    order=st.sampled_from(["step-first", "attend-first"]),
    tie_embeddings=st.booleans(),
    dropout=st.just(0.3),
)
SMALL = DecoderSpec(hidden_size=12, embedding_size=8, memory_size=6)
quick = settings(max_examples=25)


def random_model(shape, seed, words=9, photos=1):
    torch.manual_seed(seed)
    decoder = new_decoder(shape, 10, FIRST_WORD + words).eval()
    for weights in decoder.parameters():
        weights.normal_(std=0.6)  # peaked enough that beams overtake each other
    if decoder.logit_bias:
        decoder.logit_bias.names.random_(FIRST_WORD + words)
    return decoder, torch.randn(photos, 9, 10)


def unigram_decoder(*probabilities):
    """Whatever it sees or has said, it gives END and then each word these probabilities."""
    decoder = new_decoder(SMALL, 10, FIRST_WORD + len(probabilities) - 1).eval()
    with torch.no_grad():
        for weights in decoder.parameters():
            weights.zero_()
        decoder.word_bias.fill_(-30)
        decoder.word_bias[[END, *range(FIRST_WORD, decoder.vocabulary_size)]] = torch.tensor(
            probabilities
        ).log()
    return decoder
