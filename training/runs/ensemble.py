"""Join bundles that share an encoder into one, whose decoders write each caption together."""

import math
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace

import torch

from swincap.analysis.tagger import Tagger
from swincap.bundles.bundle import Bundle
from swincap.bundles.manifest import Manifest
from swincap.decoders.decoder import Decoder
from swincap.decoders.factory import decoder_for
from swincap.decoders.logit_bias import ClassBias
from swincap.errors import ModelError
from swincap.text.vocabulary import SPECIALS, UNKNOWN, Vocabulary

_BY_WORD = ("embedding.weight", "untied.weight", "word_bias")


def join(bundles: Sequence[Bundle]) -> Bundle:
    """With the first one's search settings. The members' scores and confidence no longer hold.

    Nor does a classifier of words, whose blend was fitted to one decoder.
    """
    first = bundles[0]
    for other in bundles:
        if other.encoder.fingerprint != first.encoder.fingerprint:
            raise ModelError(f"{other.folder} and {first.folder} do not have the same encoder.")
        if other.manifest.language != first.manifest.language:
            raise ModelError(f"{other.folder} and {first.folder} are in different languages.")
        if other.manifest.tokenizer.fold_articles != first.manifest.tokenizer.fold_articles:
            raise ModelError(f"{other.folder} and {first.folder} differ in --fold-articles.")
    vocabulary = Vocabulary(word for bundle in bundles for word in bundle.vocabulary.words)
    tagger = next((each.tagger for each in bundles if each.tagger), None)
    decoders = [
        _widen(d, each.vocabulary, vocabulary, tagger) for each in bundles for d in each.decoders
    ]
    spelling = None
    if spellings := [each.spelling for each in bundles if each.spelling]:
        usual = dict(ChainMap(*(each.usual for each in spellings)))
        spelling = spellings[0].model_copy(update={"usual": usual})
    manifest = Manifest.model_validate(
        first.manifest.model_dump(
            exclude={"format_version", "scores", "low_confidence_below", "cross_validated"}
        )
        | {
            "serves_tags": all(each.manifest.serves_tags for each in bundles),
            "more_decoders": [decoder.spec for decoder in decoders[1:]],
            "licence": "; ".join(dict.fromkeys(each.manifest.licence for each in bundles)),
        }
    )
    return replace(
        first,
        manifest=manifest,
        vocabulary=vocabulary,
        decoders=decoders,
        estimator=None,
        word_classifier=None,
        tagger=tagger,
        spelling=spelling,
    )


def _widen(decoder: Decoder, own: Vocabulary, whole: Vocabulary, tagger: Tagger | None) -> Decoder:
    """Words that this decoder never learned share what it gives to an unknown word."""
    rows = torch.tensor([*range(len(SPECIALS)), *own.encode(whole.words)])
    weights = {k: v[rows] if k in _BY_WORD else v for k, v in decoder.state_dict().items()}
    weights["word_bias"][rows == UNKNOWN] -= math.log(int((rows == UNKNOWN).sum()))
    if isinstance(decoder.logit_bias, ClassBias):
        places = torch.tensor([*range(len(SPECIALS)), *whole.encode(own.words)])
        weights["hints.names"] = places[decoder.logit_bias.names]
    widened = decoder_for(decoder.spec, decoder.project.in_features, whole, tagger)
    widened.load_state_dict(weights)
    return widened.eval()
