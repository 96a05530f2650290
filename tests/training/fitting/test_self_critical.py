import math
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider

from swincap.bundles.reading import read_bundle
from swincap.specs import SearchSpec
from swincap.text.vocabulary import END
from tests.decoders import FIRST_WORD, unigram_decoder
from training.data.corpus import Example
from training.data.samples import Sample, Target
from training.evaluation.cider import CiderReward
from training.fitting.self_critical import Sampling, SelfCritic

SENTENCES = st.lists(st.integers(4, 9), min_size=1, max_size=9)
PHOTOS = st.tuples(SENTENCES, st.lists(SENTENCES, min_size=1, max_size=3))


@given(st.lists(PHOTOS, min_size=2, max_size=5))
def test_the_reward_is_pycocoevalcaps_cider(photos):
    def texts(sentences):
        return [" ".join(map(str, words)) for words in sentences]

    _, expected = Cider().compute_score(
        {n: texts(truths) for n, (_, truths) in enumerate(photos)},
        {n: texts([written]) for n, (written, _) in enumerate(photos)},
    )
    reward = CiderReward([truths for _, truths in photos])
    assert [reward([written], truths)[0] for written, truths in photos] == pytest.approx(expected)


def test_self_critical_training_raises_cider(fit):
    first = fit("--steps", 25, "--score-every", 99, "--splits", "none", out="first")
    flags = ["--epochs", 30, "--score-every", 30, "--learning-rate", 0.005]
    later = fit("--init", first, "--recipe", "self-critical", *flags)
    idle = fit(
        "--init", first, "--steps", 1, "--learning-rate", 1e-9, "--no-cross-validate", out="idle"
    )
    before, after = (read_bundle(each).manifest.scores["dev"]["cider"] for each in (idle, later))
    assert after > before


def test_the_loss_is_each_candidates_surprise_times_its_advantage():
    """Of five one-word candidates, two are the reference."""
    right, wrong = FIRST_WORD, FIRST_WORD + 1
    photos = [
        Sample(Example(Path(), [], "train", "", str(n)), [Target([word])])
        for n, word in enumerate((right, wrong))
    ]
    decoder = unigram_decoder(*(p**0.7 for p in (0.2, 0.3, 0.5)))  # 0.7 is the temperature

    class Scripted(Sampling):
        def apply(self, log_probs, history, spec):
            words = [END] * 5 if history.shape[-1] else [right, right, wrong, wrong, wrong]
            return torch.nn.functional.one_hot(torch.tensor(words), 6).log()[:, None]

    critic = SelfCritic(photos, SearchSpec(), Scripted(6, torch.device("cpu")))
    features = torch.zeros(1, 4, 10)
    loss = critic.loss(
        decoder, features, decoder.memory_of(features), torch.tensor([[[right, END]]])
    )
    # END is in every caption, so it has no weight: the rewards are 5 and 0, and their mean is 2.
    assert loss.item() == pytest.approx((2 * 3 * -math.log(0.3) + 3 * -2 * -math.log(0.5)) / 10)
