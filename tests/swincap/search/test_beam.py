import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from swincap.search.backtracking import Hypothesis
from swincap.search.beam import beam_search
from swincap.specs import SearchSpec
from swincap.text.vocabulary import END, PAD, START, UNKNOWN
from tests.decoders import FIRST_WORD, SMALL, quick, random_model, seeds, shapes, unigram_decoder

pytestmark = pytest.mark.usefixtures("no_gradients")


def read(decoder, features, words):
    """Log-probabilities and attention at each place of one sentence, by the training path."""
    logits, attention = decoder(decoder.memory_of(features), torch.tensor([[[START, *words]]]))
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
    assert [sentence.words for sentence in found.hypotheses] == [words]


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
    found = [sentence.words for sentence in beam_search([decoder], features, wide)[0].hypotheses]
    assert sorted(found) == sorted(everything)
    assert list(map(score, found)) == pytest.approx(sorted(map(score, everything))[::-1], abs=1e-4)


@quick
@given(shapes, seeds, st.integers(1, 10))
def test_a_photo_gets_the_same_result_alone_and_in_a_batch(shape, seed, width):
    decoder, features = random_model(shape, seed, photos=5)
    spec = SearchSpec(beam_size=width, max_length=10, length_penalty=0.7)
    for grid, together in zip(features, beam_search([decoder], features, spec), strict=True):
        (alone,) = beam_search([decoder], grid[None], spec)
        assert [s.words for s in alone.hypotheses] == [s.words for s in together.hypotheses]
        torch.testing.assert_close(alone.evidence, together.evidence, atol=1e-4, rtol=0)


@quick
@given(shapes, seeds, st.integers(2, 6))
def test_maps_and_probabilities_are_the_winning_beams_own(shape, seed, width):
    decoder, features = random_model(shape, seed, photos=3)
    spec = SearchSpec(beam_size=width, max_length=10, length_penalty=1.5)
    for grid, found in zip(features, beam_search([decoder], features, spec), strict=True):
        words, probabilities = found.hypotheses[0]
        log_probs, attention = read(decoder, grid[None], words)
        torch.testing.assert_close(found.attention, attention[:-1], atol=1e-5, rtol=0)
        expected = log_probs[range(len(words)), words].exp().tolist()
        assert probabilities == pytest.approx(expected, abs=1e-4)


@quick
@given(shapes, seeds)
def test_a_reranked_and_shortened_sentence_has_its_own_maps(shape, seed):
    def last_and_halved(_, found):
        return [Hypothesis(*(part[: (len(part) + 1) // 2] for part in found[-1]))]

    decoder, features = random_model(shape, seed, photos=3)
    spec = SearchSpec(beam_size=4, max_length=10, length_penalty=1.5)
    plain, reranked = (
        beam_search([decoder], features, spec, rerank=each) for each in (None, last_and_halved)
    )
    for grid, before, after in zip(features, plain, reranked, strict=True):
        assert after.hypotheses == last_and_halved(0, before.hypotheses)
        _, attention = read(decoder, grid[None], after.hypotheses[0].words)
        torch.testing.assert_close(after.attention, attention[:-1], atol=1e-5, rtol=0)


def test_evidence_is_what_each_cell_adds_to_the_logit():
    decoder, features = random_model(SMALL, seed=1)
    (found,) = beam_search([decoder], features, SearchSpec(max_length=5))
    words = found.hypotheses[0].words
    memory, inputs = decoder.memory_of(features), torch.tensor([[[START, *words]]])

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
    words = found.hypotheses[0].words
    assert min(words) >= FIRST_WORD
    assert len(found.evidence) == len(words) == (length or len(words))


def test_features_that_are_not_numbers_raise():
    decoder, features = random_model(SMALL, seed=2)
    with pytest.raises(FloatingPointError):
        beam_search([decoder], features * torch.nan, SearchSpec())


@quick
@given(shapes, seeds)
def test_an_ensemble_of_twins_changes_nothing(shape, seed):
    decoder, features = random_model(shape, seed)
    (before,) = beam_search([decoder], features, SearchSpec(max_length=8))
    (after,) = beam_search([decoder, decoder], features, SearchSpec(max_length=8))
    assert after.hypotheses[0].words == before.hypotheses[0].words
    torch.testing.assert_close(after.evidence, before.evidence, atol=1e-3, rtol=0)


def test_evidence_has_exact_shares():
    """Attention is even and the gate a half, so a cell adds its first channel over eight."""
    decoder = unigram_decoder(0.1, 0.9)
    decoder.embedding.weight[FIRST_WORD, 0] = decoder.from_context.weight[0, 0] = 1
    cells = torch.zeros(1, 4, SMALL.memory_size)
    cells[0, :, 0] = torch.tensor([3.0, 1.0, -2.0, 0.0])
    memory = decoder.memory_of(torch.zeros(1, 4, 10))._replace(cells=cells)
    decoder.memory_of = lambda *_: memory
    (found,) = beam_search([decoder], cells, SearchSpec(max_length=1))
    assert found.attention.tolist() == [[0.25] * 4]
    assert found.evidence.tolist() == [[0.75, 0.25, 0, 0]]


def test_no_map_is_computed_unless_it_is_asked_for():
    decoder, features = random_model(SMALL, seed=1)
    (expected,) = beam_search([decoder], features, SearchSpec())
    decoder.maps = None
    (found,) = beam_search([decoder], features, SearchSpec(), maps=False)
    assert (found.hypotheses, found.evidence) == (expected.hypotheses, None)


def test_an_ensemble_writes_the_word_with_the_best_geometric_mean():
    members = unigram_decoder(0.1, 0.64, 0.25, 0.01), unigram_decoder(0.1, 0.01, 0.25, 0.64)
    (found,) = beam_search(members, torch.zeros(1, 4, 10), SearchSpec(max_length=1))
    assert found.hypotheses[0] == ([FIRST_WORD + 1], pytest.approx([0.25 / 0.51]))
