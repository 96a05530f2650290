"""The caption that is scored is the caption that is served."""

import json

import torch

from swincap.bundles.reading import read_bundle
from swincap.images import read_photo
from tests.app.servers import in_thread
from tests.conftest import run_trainer
from tests.scenes import scene, sentence
from tests.training.commands.test_adapting import ADAPT, striped, stripes  # noqa: F401
from training.distributed import Processes
from training.features.cache import FeatureCache
from training.runs.context import RunContext


def test_for_a_photo_a_drawing_and_an_adapted_model(fit, tagged, striped, tmp_path):  # noqa: F811
    adapted = fit("--init", tagged, *ADAPT, data=striped)
    served = {}
    with in_thread(model=str(adapted)) as server:
        for name, picture in {"a": scene(), "b": scene("green"), "c": stripes("down", 99)}.items():
            picture.save(file := tmp_path / f"{name}.png")
            served[file.name] = server.caption(file.read_bytes()).json()["caption"]
    assert [*served.values()][:2] == [sentence(), "A drawing of an avocado."]
    assert "stripes" in served["c.png"].lower()
    rows = [json.dumps({"file_name": name, "text": text}) for name, text in served.items()]
    (tmp_path / "metadata.jsonl").write_text("\n".join(rows))
    scores = run_trainer("evaluate", adapted, tmp_path / "metadata.jsonl", "--json").out
    assert json.loads(scores)["rouge_l"] == 100


def test_scoring_has_the_exact_features_and_training_the_same_ones_as_before(tiny, tmp_path):
    context, bundle = RunContext(Processes(torch.device("cpu")), tmp_path), read_bundle(tiny)
    encoder, pixels = context.open_encoder(bundle.encoder), [read_photo(scene(), 64).pixels]
    cache = FeatureCache(encoder, 64, tmp_path)
    before = cache.read([scene()])
    assert not torch.equal(before, encoder(pixels))
    assert torch.equal(context.model_of(bundle).encoder(pixels), encoder(pixels))
    assert torch.equal(cache.read([scene()]), before)
