"""A tiny SmolVLM, made and trained by `transformers`, in a bundle as the real one is."""

import shutil

import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import Idefics3Config, Idefics3ForConditionalGeneration

from swincap.bundles.reading import read_bundle
from swincap.bundles.vlm import VlmManifest
from swincap.bundles.writing import checksums_in
from swincap.images import read_photo
from tests.scenes import KINDS, scene, sentence

SIZE, CELLS = 128, 4
PROMPT, QUESTION = "Provide a caption.", "Which colour is it?"
SPECIAL = "<|im_start|> <fake_token_around_image> <global-img> <image> <end_of_utterance>".split()


def reply(colour="red"):
    return f"It is {colour}, like a café. I am sure."


def chat(prompt, answer=""):
    """SmolVLM's own template, as its processor fills it for one tile."""
    picture = f"<fake_token_around_image><global-img>{'<image>' * CELLS}<fake_token_around_image>"
    return f"<|im_start|>User:{picture}{prompt}<end_of_utterance>\nAssistant:{answer}"


def pixel_values(pictures):
    pixels = torch.from_numpy(np.stack([read_photo(each, SIZE).pixels for each in pictures]))
    return (pixels / 127.5 - 1).permute(0, 3, 1, 2)[:, None]


def new_tokenizer(texts):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def new_network(vocabulary_size):
    vision = {"hidden_size": 64, "intermediate_size": 192, "num_hidden_layers": 6}
    vision |= {"num_attention_heads": 2, "image_size": SIZE, "patch_size": 16}
    text = {"model_type": "llama", "hidden_size": 64, "intermediate_size": 128, "head_dim": 16}
    text |= {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
    text |= {"vocab_size": vocabulary_size, "rms_norm_eps": 1e-5}
    config = Idefics3Config(
        vision_config=vision,
        text_config=text,
        image_token_id=SPECIAL.index("<image>"),
        pad_token_id=0,
        scale_factor=4,
    )
    return Idefics3ForConditionalGeneration(config)


def write_tiny_vlm(folder, tagged):
    """It captions the scenes, and answers QUESTION. Its tags are those of `tagged`."""
    lessons = [(kind, PROMPT, sentence(*kind)) for kind in KINDS]
    lessons += [(kind, QUESTION, reply(kind[0])) for kind in KINDS]
    # With no "é" to learn from, the tokenizer writes that letter as two tokens.
    tokenizer = new_tokenizer(
        f"{p} {a} An Two sign that says".replace("é", "") for _, p, a in lessons
    )
    torch.manual_seed(0)
    network = new_network(tokenizer.get_vocab_size())
    texts = (chat(p, f" {a}<end_of_utterance>") for _, p, a in lessons)
    rows = [torch.tensor(tokenizer.encode(each).ids) for each in texts]
    labels = torch.nn.utils.rnn.pad_sequence(rows, True, -100)
    with torch.no_grad():
        pixels = pixel_values(scene(*kind) for kind, _, _ in lessons)
        patches = network.model.vision_model(pixels[:, 0]).last_hidden_state
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    with torch.enable_grad():
        for _ in range(200):
            cells = network.model.connector(patches + 0.05 * torch.randn_like(patches))
            inputs = network.get_input_embeddings()(labels.clamp(min=0))
            is_cell = (labels == SPECIAL.index("<image>"))[..., None]
            optimizer.zero_grad()
            network(
                inputs_embeds=inputs.masked_scatter(is_cell, cells), labels=labels
            ).loss.backward()
            optimizer.step()
    folder.mkdir(parents=True)
    save_file(network.state_dict(), folder / "encoder.safetensors")
    tokenizer.save(str(folder / "tokenizer.json"))
    shutil.copyfile(tagged / "encoder.safetensors", folder / "tagger-encoder.safetensors")
    for name in ("tagger.safetensors", "tags.json"):
        shutil.copyfile(tagged / name, folder / name)
    files, side = checksums_in(folder), read_bundle(tagged).manifest.encoder
    manifest = VlmManifest(
        encoder={
            "architecture": "test_vit",
            "family": "smolvlm",
            "preprocessing": {"size": SIZE, "mean": [0.5] * 3, "std": [0.5] * 3},
            "file": "encoder.safetensors",
            "sha256": files["encoder.safetensors"],
        },
        feature_size=16 * 64,
        language_model={"layers": 2, "heads": 4, "key_value_heads": 2, "head_size": 16}
        | {"rope_theta": 10000, "norm_epsilon": 1e-5},
        tokenizer_sha256=files["tokenizer.json"],
        prompt=PROMPT,
        first_words=["A", "An", "Two"],
        map_heads=[(1, 3), (0, 1)],
        tagger_encoder=side.model_copy(update={"file": "tagger-encoder.safetensors"}),
        files=files,
    )
    (folder / "manifest.json").write_text(manifest.model_dump_json())
