"""SigLIP's text tower, which puts a phrase in the space of the image tower's pooled vectors."""

import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch import Tensor

from swincap.encoders.families import PRETRAINED
from swincap.encoders.families.renaming import renamed
from swincap.encoders.families.siglip import TRANSFORMER_BLOCKS
from swincap.encoders.families.siglip_graph import SiglipGraph
from swincap.encoders.hub import download_encoder
from swincap.encoders.weights import load_weights
from swincap.runtime.onnx_graph import open_session

_LENGTH, _HEADS, _END = 64, 12, 1  # it was trained on phrases padded with the end token
_SIGLIP = PRETRAINED["siglip"]


def embed_phrases(phrases: Sequence[str], cache: Path) -> Tensor:
    """Unit vectors. Each phrase is embedded once, and kept in `cache`."""
    (folder := cache / "phrases").mkdir(parents=True, exist_ok=True)
    files = {p: folder / f"{hashlib.sha256(p.encode()).hexdigest()[:32]}.npy" for p in phrases}
    if missing := [phrase for phrase, file in files.items() if not file.exists()]:
        tower = _tower()
        for phrase in missing:
            np.save(files[phrase], tower(phrase))
    vectors = torch.from_numpy(np.stack([np.load(files[phrase]) for phrase in phrases]))
    return torch.nn.functional.normalize(vectors)


@functools.cache
def _tower() -> "_Tower":
    return _Tower()


class _Tower:
    def __init__(self) -> None:
        whole = load_weights(download_encoder(_SIGLIP.repository, _SIGLIP.revision))
        own = {k: v for k, v in whole.items() if k.startswith("text_model.")}
        tensors = renamed(own, [(r"^text_model\.", ""), *TRANSFORMER_BLOCKS])
        weights = {name: tensor.numpy() for name, tensor in tensors.items()}
        self._words = weights["embeddings.token_embedding.weight"]
        self._places = weights["embeddings.position_embedding.weight"]
        graph = SiglipGraph(weights, _HEADS, [1, *self._places.shape], tokens="float32")
        vectors = graph.linear(graph.norm(graph.blocks("tokens"), "final_layer_norm"), "head")
        self._session = open_session(graph.finish(vectors).SerializeToString())
        self._tokenizer = Tokenizer.from_file(
            hf_hub_download(_SIGLIP.repository, "tokenizer.json", revision=_SIGLIP.revision)
        ).compile()

    def __call__(self, phrase: str) -> np.typing.NDArray[np.float32]:
        ids = ([*self._tokenizer.encode(phrase).ids] + [_END] * _LENGTH)[:_LENGTH]
        (vectors,) = self._session.run(None, {"tokens": (self._words[ids] + self._places)[None]})
        return np.asarray(vectors[0, -1])
