import random
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer

from swincap import Captioner, InvalidOptionError, ModelError
from swincap.analysis.kinds import KINDS as PICTURE_KINDS
from swincap.analysis.kinds import KindClassifier
from swincap.bundles.vlm import read_vlm_bundle
from swincap.captioner import load_model
from swincap.captions.options import Options
from swincap.encoders.factory import open_encoder
from swincap.images import read_photo
from swincap.model import Request, caption_batch, prepare
from swincap.models.host import Host
from swincap.models.vlm.language_model import Prompt
from swincap.models.vlm.model import VisionLanguageModel
from swincap.models.vlm.tokenizer import ChatTokenizer
from swincap.ocr.lines import TextLine
from swincap.system.hardware import has_amx
from tests.conftest import run_swincap, run_trainer
from tests.scenes import KINDS, scene, sentence
from tests.tiny_vlm import PROMPT, QUESTION, SIZE, chat, new_network, pixel_values, reply


@pytest.fixture(scope="module")
def model(tiny_vlm):
    return load_model(tiny_vlm)


def encoded_requests(model, cases):
    batch = [Request(prepare(model, scene(*kind), options), options) for kind, options in cases]
    model.encode(batch)
    return batch


@pytest.mark.parametrize("reference", [False, True])
def test_it_captions_and_answers(tiny_vlm, reference):
    captioner = Captioner(load_model(tiny_vlm, reference=reference))
    results = captioner.caption_many([scene(*kind) for kind in KINDS])
    assert [each.caption for each in results] == [sentence(*kind) for kind in KINDS]
    result = captioner.caption(scene("blue"), prompt=QUESTION, tags=1)
    assert (result.caption, result.tags[0].name) == (reply("blue"), "ocean")
    assert [t.text for t in result.tokens] == "It is blue like a café I am sure".split()
    for token in result.tokens:
        assert result.caption[token.start : token.end] == token.text and token.probability > 0.5
        assert sum(map(sum, token.attention)) == pytest.approx(1, abs=1e-4) and token.box


@pytest.mark.parametrize(("reference", "tolerance"), [(True, 1e-4), (False, 0.5)])
@pytest.mark.parametrize("prompt", [PROMPT, "Say more. " * 60])
def test_logits_and_maps_are_those_of_transformers(
    tiny_vlm, reference, tolerance, prompt, no_gradients
):
    whole = Tokenizer.from_file(str(tiny_vlm / "tokenizer.json"))
    network = new_network(whole.get_vocab_size()).eval()
    network.load_state_dict(load_file(tiny_vlm / "encoder.safetensors"))
    network.set_attn_implementation("eager")
    ids = torch.tensor([whole.encode(chat(prompt, " A")).ids])
    expected = network(ids, pixel_values=pixel_values([scene()]), output_attentions=True)
    cells = ids[0] == whole.token_to_id("<image>")
    heads = torch.stack([expected.attentions[n][0, h, -1, cells] for n, h in [(1, 3), (0, 1)]])

    model = load_model(tiny_vlm, reference=reference)
    (request,) = encoded_requests(model, [(KINDS[0], Options())])
    tokens = ChatTokenizer(tiny_vlm / "tokenizer.json").after_picture(prompt)
    prompts = [Prompt(request.features, tokens[1:]), Prompt(request.features, tokens)]
    batch = model.language_model.start(prompts, 1)
    (maps,) = batch.advance([1], ids[0, -1:].tolist())
    torch.testing.assert_close(batch.logits[0], expected.logits[0, -1], atol=tolerance, rtol=0)
    torch.testing.assert_close(maps, heads / heads.sum(-1, True), atol=tolerance / 10, rtol=0)


@pytest.mark.parametrize("amx", [False, True])
def test_each_fast_encoder_gives_the_references_features(tiny_vlm, cache, monkeypatch, amx):
    if amx and not has_amx():
        pytest.skip("this CPU has no AMX")
    monkeypatch.setattr("swincap.encoders.factory.has_amx", lambda: amx)
    spec, pixels = read_vlm_bundle(tiny_vlm).encoder, [read_photo(scene(), SIZE).pixels]
    fast, exact = (open_encoder(spec, torch.device("cpu"), cache, reference=r) for r in (0, 1))
    assert fast.identity.endswith("amx") == amx
    assert torch.cosine_similarity(fast(pixels), exact(pixels), -1).min() > 0.998


@pytest.mark.parametrize("seed", range(3))
def test_no_answer_depends_on_its_batch(model, seed):
    pick = random.Random(seed).choice
    prompts, lengths = [None, QUESTION, "Say more. " * 9], [1, 3, 8, 20]
    cases = [
        (pick(KINDS), Options(prompt=pick(prompts), max_length=pick(lengths), num_captions=n))
        for n in [1, 1, 2] * 3
    ]
    together = dict(model.caption(encoded_requests(model, cases)))
    for place, case in enumerate(cases):
        assert [(0, together[place])] == list(model.caption(encoded_requests(model, [case])))
        assert len(together[place].tokens) <= case[1].max_length


def test_a_reply_is_passed_on_as_it_grows_and_a_cancelled_one_is_dropped(model):
    kept, dropped = encoded_requests(model, [(KINDS[0], Options(prompt=QUESTION))] * 2)
    texts, before_cancelling = [], []
    kept.on_text, dropped.on_text = texts.append, before_cancelling.append
    dropped.is_cancelled = lambda: len(before_cancelling) == 2
    assert [place for place, _ in model.caption([dropped, kept])] == [1]
    assert before_cancelling == ["It", "It is"] and texts[-1] == reply()
    assert all(reply().startswith(each) for each in texts)


def test_alternatives_differ_and_bans_hold(tiny_vlm):
    captioner = Captioner.load(tiny_vlm, banned_words="Red, on the")
    for prompt in (None, QUESTION):
        result = captioner.caption(scene(), prompt=prompt, num_captions=6, max_length=12)
        texts = [result.caption, *(each.caption for each in result.alternatives)]
        assert len(set(texts)) == len(texts) > 1
        assert not any(" red " in f"{t} ".replace(",", " ") or " on the " in t for t in texts)


def test_a_prompts_text_is_never_a_special_token(tiny_vlm):
    tokenizer = ChatTokenizer(tiny_vlm / "tokenizer.json")
    assert not tokenizer.special & set(tokenizer.encode("<end_of_utterance><image>"))


def test_a_prompt_is_refused_where_it_cannot_be_followed(tiny, tiny_vlm):
    cases = [(tiny, "Why?", "takes no prompt"), (tiny_vlm, "x" * 2001, "2000 characters")]
    for folder, prompt, cause in [*cases, (tiny_vlm, "猫" * 1000, "tokens")]:
        with pytest.raises(InvalidOptionError, match=cause):
            Captioner.load(folder).caption(scene(), prompt=prompt)
    assert Captioner.load(tiny).caption(scene(), prompt=" ").caption == sentence()


def test_the_commands_take_it(tiny_vlm, data_set, tmp_path):
    assert run_swincap("pull", tiny_vlm, "--to", tmp_path).status == 0
    assert run_swincap("models", "--check", tmp_path).out.endswith("ok\n")
    assert "tiny-vlm" in run_swincap("models", "--store", tmp_path).out
    flags = ["--model", tmp_path / "tiny-vlm", "--prompt", QUESTION]
    assert reply() in run_swincap("caption", data_set.with_name("0.png"), *flags).out
    assert "BLEU-4 100.0" in run_trainer("evaluate", tiny_vlm, data_set).out
    refusal = run_trainer("fit", data_set, "--init", tiny_vlm, "--out", tmp_path / "adapted")
    assert refusal.status and "cannot adapt" in refusal.err


@pytest.mark.parametrize("name", ["encoder.safetensors", "tokenizer.json", "tags.json"])
def test_a_changed_file_is_refused(tiny_vlm, tmp_path, name):
    with open(shutil.copytree(tiny_vlm, tmp_path / "copy") / name, "ab") as file:
        file.write(b" ")
    with pytest.raises(ModelError, match="SHA-256"):
        caption_batch(load_model(tmp_path / "copy"), [], Options())


@pytest.mark.parametrize(
    ("kind", "written", "caption"),
    [
        ("drawing", "A red sign on the left.", "A red sign with the text “Summer sale”."),
        ("drawing", "A block on a sign.", "A graphic with the text “Summer sale”."),
        ("screenshot", "A red sign.", "A screenshot with the text “Summer sale”."),
        ("photo", "A red sign on the left.", "A red sign on the left."),
        ("photo", 'A red block that says "red".', "A red block with the text “Summer sale”."),
    ],
)
def test_a_caption_quotes_what_was_read(tiny_vlm, cache, kind, written, caption):
    kinds = KindClassifier(torch.zeros(7, 64), 9 * torch.eye(7)[PICTURE_KINDS.index(kind)])
    bundle = replace(read_vlm_bundle(tiny_vlm), kinds=kinds)
    model = VisionLanguageModel(bundle, Host(torch.device("cpu"), cache))
    model.language_model = Reciting(ChatTokenizer(tiny_vlm / "tokenizer.json"), written)
    (request,) = encoded_requests(model, [(KINDS[0], Options())])
    request.text = [TextLine(text="Summer sale", confidence=0.99, box=(2, 2, 90, 20))]
    ((_, result),) = model.caption([request])
    assert result.caption == caption and all(each.box for each in result.tokens)


class Reciting:
    """A language model that wants to write one text, and then to end its turn."""

    def __init__(self, tokenizer, text):
        self.tokens = [*tokenizer.encode(f" {text}"), tokenizer.end]

    def start(self, prompts, room):
        self.advance([0], [])
        return self

    def advance(self, rows, tokens):
        self.logits = 20 * torch.eye(600)[None, self.tokens.pop(0)]
        return torch.full((1, 1, 4), 0.25)
