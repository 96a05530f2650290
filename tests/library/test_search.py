import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from swincap.bundle import new_decoder
from swincap.lstm_graph import fuse_step
from swincap.manifest import DecoderSpec, SearchSpec
from swincap.rules import Rules
from swincap.search import beam_search
from swincap.text import END, PAD, SPECIALS, START, UNKNOWN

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
pytestmark = pytest.mark.usefixtures("no_gradients")


@pytest.fixture(scope="module")
def no_gradients():
    with torch.no_grad():
        yield


def random_model(shape, seed, words=9, photos=1):
    torch.manual_seed(seed)
    decoder = new_decoder(shape, 10, FIRST_WORD + words).eval()
    for weights in decoder.parameters():
        weights.normal_(std=0.6)  # peaked enough that beams overtake each other
    if decoder.hints:
        decoder.hints.names.random_(FIRST_WORD + words)
    return decoder, torch.randn(photos, 9, 10)


def read(decoder, features, words):
    """Log-probabilities and attention at each place of one sentence, by the training path."""
    logits, attention = decoder(decoder.remember(features), torch.tensor([[[START, *words]]]))
    return logits.log_softmax(-1), attention[0, 0]


@quick
@given(shapes, seeds)
def test_width_one_is_greedy_decoding(shape, seed):
    decoder, features = random_model(shape, seed)
    words = []
    while len(words) < 8:
        scores = read(decoder, features, words)[0][-1]
        scores[[PAD, START, UNKNOWN] + [END] * (not words)] = -torch.inf
        if scores.argmax() == END:
            break
        words.append(int(scores.argmax()))
    (found,) = beam_search([decoder], features, SearchSpec(beam_size=1, max_length=8, no_repeat=0))
    assert [sentence.words for sentence in found.sentences] == [words]


@quick
@given(shapes, seeds, st.sampled_from([0, 0.7]))
def test_a_wide_beam_finds_what_exhaustive_search_finds(shape, seed, penalty):
    decoder, features = random_model(shape, seed, words=3)

    def score(words):
        total = read(decoder, features, words)[0][range(len(words) + 1), [*words, END]].sum()
        return float(total) / (len(words) + 1) ** penalty

    vocabulary = range(FIRST_WORD, FIRST_WORD + 3)
    everything = [list(w) for n in (1, 2, 3) for w in itertools.product(vocabulary, repeat=n)]
    wide = SearchSpec.model_construct(
        beam_size=50, max_length=3, length_penalty=penalty, no_repeat=0
    )
    found = [sentence.words for sentence in beam_search([decoder], features, wide)[0].sentences]
    assert sorted(found) == sorted(everything)
    assert list(map(score, found)) == pytest.approx(sorted(map(score, everything))[::-1], abs=1e-4)


@quick
@given(shapes, seeds, st.integers(1, 10))
def test_a_photo_gets_the_same_result_alone_and_in_a_batch(shape, seed, width):
    decoder, features = random_model(shape, seed, photos=5)
    spec = SearchSpec(beam_size=width, max_length=10, length_penalty=0.7)
    for grid, together in zip(features, beam_search([decoder], features, spec), strict=True):
        (alone,) = beam_search([decoder], grid[None], spec)
        assert [s.words for s in alone.sentences] == [s.words for s in together.sentences]
        torch.testing.assert_close(alone.evidence, together.evidence, atol=1e-4, rtol=0)


@quick
@given(shapes, seeds, st.integers(2, 6))
def test_maps_and_probabilities_are_the_winning_beams_own(shape, seed, width):
    decoder, features = random_model(shape, seed, photos=3)
    spec = SearchSpec(beam_size=width, max_length=10, length_penalty=1.5)
    for grid, found in zip(features, beam_search([decoder], features, spec), strict=True):
        words, probabilities = found.sentences[0]
        log_probs, attention = read(decoder, grid[None], words)
        torch.testing.assert_close(found.attention, attention[:-1], atol=1e-5, rtol=0)
        expected = log_probs[range(len(words)), words].exp().tolist()
        assert probabilities == pytest.approx(expected, abs=1e-4)


def test_evidence_is_what_each_cell_adds_to_the_logit():
    decoder, features = random_model(SMALL, seed=1)
    (found,) = beam_search([decoder], features, SearchSpec(max_length=5))
    words = found.sentences[0].words
    memory, inputs = decoder.remember(features), torch.tensor([[[START, *words]]])

    def logits(cells):
        return decoder(memory._replace(cells=cells), inputs)[0][range(len(words)), words]

    without = [memory.cells.index_fill(1, torch.tensor(cell), 0) for cell in range(9)]
    added = torch.stack([logits(memory.cells) - logits(cells) for cells in without], 1).relu()
    assert added.sum(1).min() > 0
    torch.testing.assert_close(found.evidence, added / added.sum(1, True), atol=1e-3, rtol=0)


def test_plain_weights_stand_in_where_no_cell_adds_anything():
    decoder, features = random_model(SMALL, seed=1)
    decoder.from_context.weight.zero_()
    (found,) = beam_search([decoder], features, SearchSpec())
    torch.testing.assert_close(found.evidence, found.attention)


@pytest.mark.parametrize(("favourite", "length"), [(FIRST_WORD, 7), (END, 1), (UNKNOWN, None)])
def test_there_is_always_a_caption_of_real_words(favourite, length):
    decoder, features = random_model(SMALL, seed=2)
    decoder.word_bias[favourite] = 60
    (found,) = beam_search([decoder], features, SearchSpec(beam_size=1, max_length=7))
    words = found.sentences[0].words
    assert min(words) >= FIRST_WORD
    assert len(found.evidence) == len(words) == (length or len(words))


def test_features_that_are_not_numbers_raise():
    decoder, features = random_model(SMALL, seed=2)
    with pytest.raises(FloatingPointError):
        beam_search([decoder], features * torch.nan, SearchSpec())


@settings(max_examples=60)
@given(shapes, seeds)
def test_a_fused_step_gives_what_the_decoders_own_does(shape, seed):
    decoder, features = random_model(shape, seed, photos=2)
    memory, own_step = decoder.remember(features), decoder.step
    fuse_step(decoder, int8=False)
    state = decoder.start(memory, 3)
    for words in torch.randint(FIRST_WORD + 9, (3, 2, 3)):
        expected = own_step(memory, state, words)
        torch.testing.assert_close(decoder.step(memory, state, words), expected, atol=1e-4, rtol=0)
        state = expected[1]


@quick
@given(shapes, seeds)
def test_an_int8_step_is_close_to_the_decoders_own(shape, seed):
    decoder, features = random_model(shape, seed, photos=8)
    memory, words = decoder.remember(features), torch.randint(FIRST_WORD + 9, (8, 3))
    expected = decoder.step(memory, decoder.start(memory, 3), words)
    fuse_step(decoder, int8=True)
    found = decoder.step(memory, decoder.start(memory, 3), words)
    for got, wanted in zip(found, expected, strict=True):
        assert (got - wanted).norm() <= 0.1 * wanted.norm()


@pytest.mark.parametrize("attention", ["dot", "additive"])
@pytest.mark.parametrize("width", [1, 3])
def test_int8_steps_are_the_same_to_the_bit_in_any_batch(attention, width):
    torch.manual_seed(0)
    decoder = new_decoder(DecoderSpec(attention=attention, class_hints=True), 768, 301).eval()
    fuse_step(decoder, int8=True)

    def second_step(features, words):
        memory = decoder.remember(features)
        _, state, _ = decoder.step(memory, decoder.start(memory, width), words)
        return [*memory, *decoder.step(memory, state, words)]

    features, words = torch.randn(7, 49, 768), torch.randint(301, (7, width))
    alone = zip(*map(second_step, features.split(1), words.split(1)), strict=True)
    for parts, together in zip(alone, second_step(features, words), strict=True):
        assert torch.equal(torch.cat(parts), together)


@quick
@given(shapes, seeds)
def test_an_ensemble_of_twins_changes_nothing(shape, seed):
    decoder, features = random_model(shape, seed)
    (before,) = beam_search([decoder], features, SearchSpec(max_length=8))
    (after,) = beam_search([decoder, decoder], features, SearchSpec(max_length=8))
    assert after.sentences[0].words == before.sentences[0].words
    torch.testing.assert_close(after.evidence, before.evidence, atol=1e-3, rtol=0)


@quick
@given(shapes, seeds, st.integers(2, 3))
def test_no_sentence_repeats_dangles_or_says_what_is_banned(shape, seed, length):
    decoder, features = random_model(shape, seed)
    a, b, c, d = range(FIRST_WORD, FIRST_WORD + 4)
    rules = Rules(FIRST_WORD + 9, features.device, banned=[[a], [b, c]], dangling=[d])
    spec = SearchSpec(max_length=7, no_repeat=length, length_penalty=2)
    for words, _ in beam_search([decoder], features, spec, rules)[0].sentences:
        phrases = list(zip(*(words[n:] for n in range(length)), strict=False))
        assert len(set(phrases)) == len(phrases)
        assert a not in words and (b, c) not in itertools.pairwise(words) and words[-1] != d


def test_there_is_a_way_out_when_every_word_is_blocked():
    decoder, features = random_model(SMALL, seed=3, words=1)
    rules = Rules(FIRST_WORD + 1, features.device, dangling=[FIRST_WORD])
    (found,) = beam_search([decoder], features, SearchSpec(no_repeat=1), rules)
    assert found.sentences[0].words == [FIRST_WORD]
