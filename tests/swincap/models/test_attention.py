import json
from dataclasses import replace

import pytest
import torch

from swincap.analysis.kinds import KindClassifier
from swincap.analysis.tagger import TagName
from swincap.bundles.reading import read_bundle
from swincap.bundles.writing import write_bundle
from swincap.captioner import load_model
from swincap.captions.confidence import ConfidenceEstimator
from swincap.captions.options import Options
from swincap.models.attention.grounding import Grounding
from swincap.models.attention.model import AttentionModel
from swincap.models.attention.penalties import HallucinationPenalty
from swincap.models.attention.stopping import shortened
from swincap.search.backtracking import Hypothesis, SearchResult
from swincap.text.bans import Bans
from swincap.text.vocabulary import Vocabulary
from tests.conftest import run_swincap
from tests.swincap.bundles.test_bundle import edit_manifest
from tests.tagging import NAMES, tagger_of


def test_only_a_probed_thing_that_no_tag_speaks_for_is_penalised():
    names = [TagName(name=name, phrase=name) for name in ("table", "pool table", "cat", "harp")]
    tagger = tagger_of(names, torch.eye(4), probes=torch.zeros(2, 4), probed=torch.tensor([0, 2]))
    penalty = HallucinationPenalty(tagger, Vocabulary(["table", "cat", "harp", "on"]), 1)
    penalties = penalty(torch.tensor([[0.01, 0.9, 0.01, 0.01]]))[0, -4:]
    assert (penalties > 0).tolist() == [False, True, False, False]


def trimmed(names, confidences, written, last=0.9, banned=""):
    vocabulary = Vocabulary(words := written.split())
    hypothesis = Hypothesis(vocabulary.encode(words), [0.9] * (len(words) - 1) + [last])

    def text(each):
        return " ".join(vocabulary.decode(each.words))

    result = shortened(
        SearchResult([hypothesis], torch.ones(len(words), 4)),
        torch.tensor(confidences),
        Grounding(tagger_of(names, torch.eye(len(names))), vocabulary),
        lambda each: Bans(banned, "en").forbid(text(each)),
    )
    assert len(result.attention) == len(result.hypotheses[0].words)
    return text(result.hypotheses[0])


@pytest.mark.parametrize(("last", "ocean", "kept"), [(0.05, 0.1, 2), (0.5, 0.1, 6), (0.05, 0.9, 6)])
def test_a_sentence_that_ends_on_a_guess_is_cut(last, ocean, kept):
    written = "an avocado floating in the ocean"
    assert trimmed(NAMES, [0, 0.9, ocean], written, last).split() == written.split()[:kept]


@pytest.mark.parametrize(
    ("written", "banned", "result"),
    [
        ("a plate with a meat", "", "a plate with meat"),
        ("a meat pie", "", "a meat pie"),
        ("a plate with a meat", "with meat", "a plate with a meat"),
    ],
)
def test_an_uncountable_thing_loses_its_article_unless_that_is_banned(written, banned, result):
    assert trimmed([TagName(name="meat", phrase="meat")], [1.0], written, banned=banned) == result


def test_the_check_runs_the_kinds_and_the_base(tagged, tmp_path):
    bundle, unfit = read_bundle(tagged), torch.zeros(3)
    estimator = ConfidenceEstimator(unfit, unfit, unfit, unfit, unfit)
    broken = {
        "kinds": replace(bundle, kinds=KindClassifier(torch.zeros(7, 3), torch.zeros(7))),
        "base": replace(bundle, base=replace(bundle, estimator=estimator)),
        "template": bundle.with_manifest(plain_captions={"logo": [""]}),
    }
    for name, each in broken.items():
        done = run_swincap("models", "--check", write_bundle(tmp_path / name, each).folder)
        assert done.status == 1 and "cannot caption" in done.err, name


def test_a_larger_encoder_or_picture_costs_more(tiny):
    bundle, encoder = read_bundle(tiny), load_model(tiny).encoder
    costs = []
    for encoder.parameters, size in ((28e6, 224), (84e6, 224), (28e6, 448)):
        preprocessing = bundle.encoder.preprocessing.model_copy(update={"size": size})
        spec = bundle.encoder.model_copy(update={"preprocessing": preprocessing})
        costs.append(AttentionModel(bundle.with_manifest(encoder=spec), encoder).cost(Options()))
    assert costs == [1.25, 3.25, 4.25]


def test_format_2_implies_trimming_and_format_3_says_it(tagged, tmp_path):
    edit_manifest(
        older := write_bundle(tmp_path / "a", read_bundle(tagged)).folder, search={"caution": 2}
    )
    bundle = read_bundle(older)
    assert bundle.manifest.search.trim_endings
    same = json.loads((write_bundle(tmp_path / "b", bundle).folder / "manifest.json").read_text())
    assert same["format_version"] == 2 and "trim_endings" not in same["search"]
    search = bundle.manifest.search.model_copy(update={"trim_endings": False})
    apart = write_bundle(tmp_path / "c", bundle.with_manifest(search=search)).manifest
    assert (apart.format_version, apart.search) == (3, search)
