"""Join bundles that share an encoder into one, whose decoders write each caption together."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch

from swincap.bundles.bundle import Bundle
from swincap.bundles.manifest import Manifest
from swincap.decoders.decoder import Decoder
from swincap.decoders.factory import new_decoder
from swincap.errors import ModelError
from swincap.text.vocabulary import SPECIALS, UNKNOWN, Vocabulary

_BY_WORD = ("embedding.weight", "untied.weight", "word_bias")


def join(bundles: Sequence[Bundle]) -> Bundle:
    """With the first one's search settings, and no scores or judge, since those were each one's."""
    first = bundles[0]
    for other in bundles:
        if other.encoder.fingerprint != first.encoder.fingerprint:
            raise ModelError(f"{other.folder} and {first.folder} do not have the same encoder.")
        if other.manifest.language != first.manifest.language:
            raise ModelError(f"{other.folder} and {first.folder} are in different languages.")
    vocabulary = Vocabulary(word for bundle in bundles for word in bundle.vocabulary.words)
    decoders = [_widen(d, each.vocabulary, vocabulary) for each in bundles for d in each.decoders]
    manifest = Manifest.model_validate(
        first.manifest.model_dump(exclude={"format_version", "scores", "low_confidence_below"})
        | {
            "more_decoders": [decoder.spec for decoder in decoders[1:]],
            "licence": "; ".join(dict.fromkeys(each.manifest.licence for each in bundles)),
        }
    )
    return replace(first, manifest=manifest, vocabulary=vocabulary, decoders=decoders, judge=None)


def _widen(decoder: Decoder, own: Vocabulary, whole: Vocabulary) -> Decoder:
    """Words that this decoder never learned share what it gives to an unknown word."""
    rows = torch.tensor([*range(len(SPECIALS)), *own.encode(whole.words)])
    weights = {k: v[rows] if k in _BY_WORD else v for k, v in decoder.state_dict().items()}
    weights["word_bias"][rows == UNKNOWN] -= math.log(int((rows == UNKNOWN).sum()))
    if decoder.hints:
        places = torch.tensor([*range(len(SPECIALS)), *whole.encode(own.words)])
        weights["hints.names"] = places[decoder.hints.names]
    widened = new_decoder(decoder.spec, decoder.project.in_features, len(whole))
    widened.load_state_dict(weights)
    return widened.eval()
