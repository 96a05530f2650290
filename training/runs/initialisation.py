"""The network that a run starts from, and what feeds it."""

import torch

from swincap.bundles.bundle import Bundle
from swincap.decoders.decoder import Decoder
from swincap.decoders.factory import decoder_for
from swincap.decoders.logit_bias import ClassBias
from swincap.encoders.encoder import Encoder
from swincap.specs import DecoderSpec, SearchSpec
from swincap.text.vocabulary import SPECIALS, UNKNOWN
from training.features.cache import FeatureCache
from training.features.inputs import CachedInputs, Inputs, PixelInputs
from training.fitting.class_hints import copy_classifier, name_classes
from training.fitting.network import Network
from training.fitting.self_critical import Sampling, SelfCritic
from training.runs.context import RunContext
from training.runs.plan import Plan

_BY_WORD = "embedding.weight", "untied.weight", "word_bias"


def initialise(plan: Plan, frozen: Encoder | None, context: RunContext) -> tuple[Network, Inputs]:
    """With no `frozen` encoder, the plan's is part of the network."""
    recipe, size, backbone = plan.recipe, plan.encoder.preprocessing.size, None
    examples = plan.corpus.part("train")
    inputs: Inputs
    if frozen:
        cache = FeatureCache(frozen, size, context.cache)
        inputs = CachedInputs(examples, cache, recipe, context.processes)
    else:
        from swincap.encoders.backbone import load_backbone

        backbone, inputs = load_backbone(plan.encoder), PixelInputs(size, recipe)
    sample = inputs(examples[:1], 0)
    width = (backbone(sample) if backbone else sample).shape[-1]
    decoder = _first_decoder(plan, width, context.teacher)
    critic = None
    if recipe.self_critical:
        words = plan.vocabulary
        rules = Sampling(
            len(words),
            context.processes.device,
            dangling=words.encode(plan.dangling_words),
            punctuation=words.punctuation,
            stops=words.stops,
        )
        critic = SelfCritic(plan.samples, recipe.part(SearchSpec), rules)
    styles = max(target.style for sample in plan.samples for target in sample.targets)
    return Network(backbone, decoder, recipe, critic, styles), inputs


def _first_decoder(plan: Plan, feature_size: int, teacher: Bundle | None) -> Decoder:
    torch.manual_seed(plan.recipe.seed)
    decoder = decoder_for(plan.recipe.part(DecoderSpec), feature_size, plan.vocabulary, plan.tagger)
    weights = decoder.state_dict()  # shares the decoder's memory
    if plan.word_vectors is not None:
        weights["embedding.weight"].copy_(plan.word_vectors)
    if start := plan.base or teacher:
        rows, sources = _same_words(plan, start)
        for name, learned in start.decoders[0].state_dict().items():
            if name in _BY_WORD:
                weights[name][rows] = learned[sources]
            elif plan.base or not name.startswith(("norm.", "project.")):  # those read the encoder
                weights[name].copy_(learned)
    elif isinstance(decoder.logit_bias, ClassBias):
        copy_classifier(decoder.logit_bias, plan.encoder)
    if isinstance(decoder.logit_bias, ClassBias):
        name_classes(decoder.logit_bias, plan.vocabulary)
    decoder.embedding.requires_grad_(not plan.recipe.freeze_embeddings)
    return decoder


def _same_words(plan: Plan, start: Bundle) -> tuple[list[int], list[int]]:
    """Ids in the new vocabulary and in the old. A tag's translation starts as its English word."""
    if not (plan.recipe.translations and plan.tagger and start.tagger):
        return [*range(len(start.vocabulary))], [*range(len(start.vocabulary))]
    pairs = {special: special for special in range(len(SPECIALS))}
    for own, english in zip(plan.tagger.names, start.tagger.names, strict=True):
        for form, source in zip(own.forms, english.forms, strict=False):
            (word,), (old,) = plan.vocabulary.encode([form]), start.vocabulary.encode([source])
            if old != UNKNOWN:
                pairs.setdefault(word, old)
    return [*pairs], [*pairs.values()]
