import json
import math
from dataclasses import replace

import pytest
import torch

from swincap.bundles.reading import read_bundle
from swincap.text.vocabulary import UNKNOWN, Vocabulary
from tests.conftest import run_trainer
from tests.decoders import SMALL, unigram_decoder
from tests.scenes import sentence, write_data_set
from tests.training.conftest import LEARN, RIGHT, captions_of
from training.runs.ensemble import join


def test_the_folds_of_a_cross_validation_join_into_an_ensemble(fit, tmp_path):
    study = fit("--folds", 2, "--group-column", "patient", *LEARN, command="crossval")
    assert len(json.loads((study / "results.json").read_text())["folds"]) == 2
    done = run_trainer("ensemble", study / "fold-1", study / "fold-2", "--out", tmp_path / "both")
    assert "2 decoders" in done.err
    assert captions_of(tmp_path / "both") == RIGHT


def test_an_ensemble_can_mix_decoders_and_vocabularies(fit, tiny, tmp_path):
    data = write_data_set(tmp_path / "new", 30, lambda *kind: sentence(*kind) + " Indeed")
    other = fit("--decoder", "transformer", *LEARN, data=data)
    assert run_trainer("ensemble", tiny, other, "--out", tmp_path / "both").status == 0
    assert [text.split()[:3] for text in captions_of(tmp_path / "both")] == [
        text.split()[:3] for text in RIGHT
    ]


def test_a_grid_search_ranks_its_trials(fit):
    study = fit("--try", "learning-rate=1e-9,0.01", *LEARN, command="grid")
    ranked = json.loads((study / "results.json").read_text())
    assert [each["settings"]["learning_rate"] for each in ranked] == ["0.01", "1e-9"]


def test_a_member_shares_its_unknown_word_among_the_words_that_it_lacks(tiny):
    base = read_bundle(tiny).with_manifest(decoder=SMALL)
    one, other = unigram_decoder(0.5, 0.2), unigram_decoder(0.2, 0.7, 0.1)
    with torch.no_grad():
        one.word_bias[UNKNOWN] = math.log(0.3)
    joined = join(
        [
            replace(base, decoders=[one], vocabulary=Vocabulary(["cat"])),
            replace(base, decoders=[other], vocabulary=Vocabulary(["dog", "hen"])),
        ]
    )
    assert joined.vocabulary.words == ["cat", "dog", "hen"]
    shares = [each.word_bias[UNKNOWN:].exp().tolist() for each in joined.decoders]
    assert shares == [
        pytest.approx(each, abs=1e-6) for each in ([0.1, 0.2, 0.1, 0.1], [0, 0, 0.7, 0.1])
    ]
