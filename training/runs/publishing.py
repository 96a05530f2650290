"""Calibrate a bundle, score it as it will be served, and write it with its card."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import safetensors.torch
from torch import nn

from swincap.bundles.bundle import Bundle
from swincap.bundles.manifest import ENCODER
from swincap.bundles.quantization import dequantized, quantized
from swincap.bundles.writing import write_bundle
from swincap.encoders.weights import sha256_of
from training.data.corpus import Corpus
from training.evaluation.calibration import calibrate
from training.evaluation.captioning import Evaluator
from training.recipe import Recipe
from training.runs.context import RunContext
from training.runs.report import model_card


def publish(
    bundle: Bundle, corpus: Corpus, recipe: Recipe, context: RunContext, bases: Sequence[Bundle]
) -> tuple[Bundle, dict[str, str]]:
    """The bundle as written, and its captions of the test photos by their paths."""
    bundle, captions = as_stored(bundle), dict[str, str]()
    if corpus.examples:
        scores, captions = Evaluator(context.model_of(bundle)).score_splits(corpus)
        if recipe.calibrate:
            bundle = calibrate(bundle, corpus, context.inspector_of(bundle))
        if scores:  # a cross-validated bundle has its own, and no photo that it has not seen
            bundle = bundle.with_manifest(scores=scores)
    card = model_card(bundle, recipe, corpus, bases)
    written = write_bundle(bundle.folder, replace(bundle, card=card), overwrite=context.overwrite)
    return written, captions


def as_stored(bundle: Bundle) -> Bundle:
    """With its decoders rounded as their file will round them."""
    decoders = copy.deepcopy(bundle.decoders)
    for decoder in decoders:
        rounded = dequantized(quantized(decoder.state_dict()))
        decoder.half().float()
        if bundle.manifest.int8_decoder:
            decoder.load_state_dict({k: v for k, v in rounded.items() if v.ndim == 2}, strict=False)
    return replace(bundle, decoders=decoders)


def with_own_encoder(bundle: Bundle, backbone: nn.Module, folder: Path) -> Bundle:
    """The fine-tuned weights lie in `folder` until the bundle is written."""
    file, weights = folder / ENCODER, backbone.get_submodule("model").state_dict()
    file.write_bytes(safetensors.torch.save({k: v.cpu().contiguous() for k, v in weights.items()}))
    own = {"file": str(file), "sha256": sha256_of(file), "repository": None, "revision": None}
    own["adapter"] = None  # the weights have taken it in
    return bundle.with_manifest(encoder=bundle.encoder.model_copy(update=own))
