"""SmolVLM's weights as the two files that llama.cpp reads, at 8 bits (Q8_0)."""

import json
from pathlib import Path
from typing import Any

import gguf
from torch import Tensor

from swincap.bundles.vlm import VlmBundle
from swincap.encoders.weights import load_weights, locate
from swincap.models.vlm.language_model import CONNECTOR, LLAMA, MAX_POSITIONS
from swincap.specs import PIXEL_SHUFFLE

_TOWER = "model.vision_model."


def write_gguf(bundle: VlmBundle, folder: Path) -> tuple[Path, Path]:
    """The language model, and the vision tower with its connector. Files that exist are kept."""
    files = folder / "language-q8_0.gguf", folder / "vision-q8_0.gguf"
    folder.mkdir(parents=True, exist_ok=True)
    for file, fill in zip(files, (_language_model, _vision_tower), strict=True):
        if not file.exists():
            writer = fill(bundle, load_weights(locate(bundle.encoder)))
            writer.write_header_to_file(partial := file.with_suffix(".partial"))
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
            writer.close()
            partial.rename(file)
    return files


def _language_model(bundle: VlmBundle, weights: dict[str, Tensor]) -> Any:
    spec, writer = bundle.manifest.language_model, gguf.GGUFWriter(None, "llama")
    writer.add_block_count(spec.layers)
    writer.add_context_length(MAX_POSITIONS)
    writer.add_embedding_length(len(weights[CONNECTOR]))
    writer.add_feed_forward_length(len(weights[f"{LLAMA}layers.0.mlp.up_proj.weight"]))
    writer.add_head_count(spec.heads)
    writer.add_head_count_kv(spec.key_value_heads)
    writer.add_rope_freq_base(spec.rope_theta)
    writer.add_layer_norm_rms_eps(spec.norm_epsilon)
    tokenizer = json.loads(bundle.tokenizer_file().read_bytes())
    added = {each["content"]: each["id"] for each in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens, kinds = sorted(ids, key=ids.get), gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if each in added else kinds.NORMAL for each in tokens])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    writer.add_eos_token_id(ids["<end_of_utterance>"])
    writer.add_add_bos_token(False)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, spec.layers)
    for name, tensor in weights.items():
        if name.startswith((LLAMA, "lm_head")):
            if name.endswith(("q_proj.weight", "k_proj.weight")):  # it turns neighbouring channels
                halves = tensor.view(-1, 2, spec.head_size // 2, tensor.shape[1])
                tensor = halves.transpose(1, 2).reshape(tensor.shape)
            _add(writer, names, name.replace(LLAMA, "model."), tensor)
    return writer


def _vision_tower(bundle: VlmBundle, weights: dict[str, Tensor]) -> Any:
    writer, preprocessing = gguf.GGUFWriter(None, "clip"), bundle.encoder.preprocessing
    layers = sum(name.startswith(_TOWER) and name.endswith("fc1.bias") for name in weights)
    hidden_size, width = weights[f"{_TOWER}encoder.layers.0.mlp.fc1.weight"].shape
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_vision_projection_dim(len(weights[CONNECTOR]))
    writer.add_vision_projector_scale_factor(PIXEL_SHUFFLE)
    writer.add_vision_image_size(preprocessing.size)
    writer.add_vision_patch_size(16)
    writer.add_vision_embedding_length(width)
    writer.add_vision_feed_forward_length(hidden_size)
    writer.add_vision_block_count(layers)
    writer.add_vision_head_count(width // 64)
    writer.add_vision_attention_layernorm_eps(1e-6)
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_mean(list(preprocessing.mean))
    writer.add_vision_image_std(list(preprocessing.std))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, layers)
    for name, tensor in weights.items():
        if name.startswith((_TOWER, CONNECTOR)):
            _add(writer, names, name, tensor)
    return writer


def _add(writer: Any, names: Any, name: str, tensor: Tensor) -> None:
    own, values = names.get_name(name, (".weight", ".bias")), tensor.float().numpy()
    if values.ndim == 2 and "position" not in name:
        kind = gguf.GGMLQuantizationType.Q8_0
        writer.add_tensor(own, gguf.quantize(values, kind), raw_dtype=kind)
    else:
        writer.add_tensor(own, values)
