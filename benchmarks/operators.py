"""Where an encoder's time goes on one core, by ONNX Runtime's own profiler."""

import json
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import onnxruntime
import torch

from benchmarks.intervals import print_table
from swincap.bundles.reading import read_bundle
from swincap.bundles.store import find_model
from swincap.encoders.factory import open_encoder
from swincap.images import read_photo
from swincap.system.hardware import cache_folder

_GROUPS = {
    "int8 products, with their scales": ("MatMul", "Quantize"),
    "Attention": ("Attention",),
    "GELU": ("Gelu",),
    "Layer norm": ("LayerNorm",),
    "All else": ("",),
}
_PHOTOS = 16


def milliseconds(model: str, files: Sequence[bytes]) -> dict[str, float]:
    spec, options = read_bundle(find_model(model)).encoder, onnxruntime.SessionOptions()
    identity = open_encoder(spec, torch.device("cpu"), cache_folder()).identity
    graph = cache_folder() / "encoders" / f"{identity}.onnx"
    with tempfile.TemporaryDirectory() as folder:
        options.intra_op_num_threads, options.enable_profiling = 1, True
        options.profile_file_prefix = f"{folder}/profile"
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        for file in files[:_PHOTOS]:
            session.run(None, {"pixels": read_photo(file, spec.preprocessing.size).pixels[None]})
        events = json.loads(Path(session.end_profiling()).read_bytes())
    spent = Counter[str]()
    for event in events:
        if (name := event["args"].get("op_name")) and name != "Scan":  # which holds other operators
            spent[next(k for k, parts in _GROUPS.items() if any(p in name for p in parts))] += (
                event["dur"]
            )
    return {group: spent[group] / 1000 / _PHOTOS for group in _GROUPS}


def report(models: Sequence[str], files: Sequence[bytes]) -> None:
    columns = [milliseconds(model, files) for model in models]
    rows = [[group, *(f"{each[group]:.1f}" for each in columns)] for group in _GROUPS]
    print_table(["ms a photo", *models], rows)
