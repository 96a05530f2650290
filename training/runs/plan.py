"""All that is settled before a run encodes a photo: its splits, words, encoder and identity."""

import copy
import functools
import hashlib
import logging
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from swincap.analysis.kinds import Kind, KindClassifier
from swincap.analysis.tagger import Tagger
from swincap.bundles.bundle import Bundle
from swincap.bundles.manifest import TAGGER, Manifest, SeededSplit
from swincap.bundles.reading import read_bundle, read_summary
from swincap.bundles.store import list_models
from swincap.bundles.writing import in_half_precision
from swincap.decoders.decoder import Decoder
from swincap.errors import InvalidOptionError
from swincap.specs import DecoderSpec, EncoderSpec, SearchSpec, TokenizerRules
from swincap.text.languages import language_of
from swincap.text.spelling import Spelling
from swincap.text.vocabulary import Vocabulary
from training.data.corpus import Corpus, with_dev
from training.data.language_detection import language_beside, main_language
from training.data.samples import Sample, dangling_words, prepare_samples
from training.data.splits import SPLITS, folds
from training.data.translations import read_translations, spelling_of
from training.data.word_vectors import read_word_vectors
from training.errors import DataError
from training.evaluation.adaptation import can_keep
from training.features.encoder_choice import choose_encoder
from training.recipe import Recipe
from training.runs.context import RunContext

# Defaults that format 1's release did not have, with the values that its runs had in effect.
LATER_DEFAULTS = {"as_typed": False, "keep_base": False}
_LATER_SETTINGS = "trim_endings", "name_once"  # other settings implied these, up to b6ae1fb
# What both earlier releases did in effect. A run's identity shows these by its splits and parts.
EARLIER_WAYS = {"cross_validate": False, "kinds": False}
_FOLDS = 5
_FEWEST_GROUPS, _SMALL_SET = 10, 500  # the range in which a set is cross-validated
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    corpus: Corpus
    recipe: Recipe
    language: str
    samples: list[Sample]
    vocabulary: Vocabulary
    dangling_words: list[str]
    word_vectors: Tensor | None
    encoder: EncoderSpec
    base: Bundle | None
    tagger: Tagger | None
    kinds: KindClassifier | None
    spelling: Spelling | None
    teacher: Bundle | None
    serves_tags: bool
    folds: list[set[str]]  # the groups that each leaves out, if the run is cross-validated
    templates: dict[Kind, list[str]]
    is_former: bool = False  # its identity is worked out as releases up to b6ae1fb did

    @functools.cached_property
    def identity(self) -> str:
        """Settings left at their defaults are not in it, so a release that adds one can resume."""
        recipe, base = self.recipe, self.base
        left_out = {*LATER_DEFAULTS, *EARLIER_WAYS, *(_LATER_SETTINGS if self.is_former else ())}
        settings = recipe.model_dump_json(exclude_defaults=True, exclude=left_out)
        digest = hashlib.sha256(settings.encode())
        if self.spelling:  # two captions may have the same ids, and other words
            digest.update(repr((self.spelling, self.vocabulary.words)).encode())
        if base and recipe.keep_base:
            digest.update(b"keep_base")
        start = "" if not base else base.former_digest if self.is_former else base.digest
        digest.update(f"{self.encoder.fingerprint} {start}".encode())
        if not self.is_former:
            digest.update(self._given_parts())
        for example in self.corpus.examples:
            digest.update(repr((example.identity, example.split, example.references)).encode())
        for sample in self.samples:
            digest.update(repr([target.words for target in sample.targets]).encode())
        return digest.hexdigest()[:16]

    def _given_parts(self) -> bytes:
        """The tagger, the kinds and the teacher, which go into the bundle or shape it."""
        parts = [self.teacher.digest.encode()] if self.teacher else []
        if self.tagger:
            parts += [repr(self.tagger.names).encode(), in_half_precision(self.tagger.tensors())]
        if self.kinds:
            parts.append(in_half_precision(vars(self.kinds)))
        if self.templates:
            parts.append(repr(self.templates).encode())
        return b"".join(parts)

    def bundle(self, folder: Path, decoder: Decoder) -> Bundle:
        """With no scores, confidence or card yet."""
        recipe = self.recipe
        manifest = Manifest(
            version=recipe.version,
            language=self.language,
            licence=recipe.licence,
            description=recipe.description,
            encoder=self.encoder,
            feature_size=decoder.project.in_features,
            decoder=recipe.part(DecoderSpec),
            tokenizer=recipe.part(TokenizerRules),
            search=recipe.part(SearchSpec),
            dangling_words=self.dangling_words,
            plain_captions=self.templates,
            serves_tags=self.serves_tags,
            seeded_splits={} if self.folds else self.corpus.seeded,
            cross_validated=sorted(self.corpus.seeded) if self.folds else [],
            drawn_dev=self.corpus.drawn_dev,
        )
        bundle = Bundle(folder.resolve(), manifest, self.vocabulary, [decoder])
        return replace(bundle, tagger=self.tagger, kinds=self.kinds, spelling=self.spelling)


def plan_run(corpus: Corpus, recipe: Recipe, context: RunContext) -> Plan:
    base = context.base
    corpus = replace(corpus, notices=copy.deepcopy(corpus.notices))  # a study's runs share it
    if held_out := _folds_of(corpus, recipe, context):
        corpus = replace(corpus, examples=[replace(e, split="train") for e in corpus.examples])
    elif recipe.splits != "none":
        corpus = with_dev(corpus, SeededSplit(seed=recipe.seed, group_column=recipe.group_column))
    if not (examples := corpus.part("train")):
        raise DataError(
            "No photo is in the train split. Give a file that has some, or --splits random."
        )
    captions = [row.caption for each in examples for row in each.rows]
    if recipe.language:
        language = recipe.language
    elif base:
        language = language_beside(captions, base.manifest.language, base.vocabulary.words)
    else:
        language = main_language(captions)
    sizes = ", ".join(f"{len(corpus.part(split))} {split}" for split in SPLITS)
    if held_out:
        sizes = f"{len(examples)}, which all train, and are judged by cross-validation"
    _log.info("Photos: %s. Language: %s.", sizes, language)
    if base:
        recipe = recipe.model_copy(update={"keep_base": can_keep(base, recipe, language)})
    encoder = base.encoder if base else context.encoder or choose_encoder(recipe)
    tagger, kinds = _inherited(recipe, encoder, language, context)
    start = base or context.teacher
    known, templates = [*start.vocabulary.words] if start else [], dict[Kind, list[str]]()
    spelling = base.spelling if base else None
    if recipe.translations:
        tagger, templates = _translated(tagger, recipe, language)
        known, spelling = [], spelling_of(tagger.names, language_of(language))
    if recipe.tag_hints and tagger:
        known += [word for tag in tagger.names for word in tag.forms[0].split()]
    samples, vocabulary, spelling = prepare_samples(
        examples, recipe, language, known, corpus.notices, spelling
    )
    recipe = _with_room(recipe, samples, base) if spelling else recipe
    corpus.notices.log()
    dangling = dangling_words(
        samples, vocabulary, language, base.manifest.dangling_words if base else []
    )
    vectors = None
    if recipe.word_vectors:
        torch.manual_seed(recipe.seed)
        vectors = read_word_vectors(recipe.word_vectors, vocabulary, language)
        recipe = recipe.model_copy(update={"embedding_size": vectors.shape[1]})
    return Plan(
        corpus,
        recipe,
        language,
        samples,
        vocabulary,
        dangling,
        vectors,
        encoder,
        base,
        tagger,
        kinds,
        spelling,
        context.teacher,
        serves_tags=not tagger
        or (not recipe.fine_tune and (not base or base.manifest.serves_tags)),
        folds=held_out,
        templates=templates,
    )


def _translated(
    tagger: Tagger | None, recipe: Recipe, language: str
) -> tuple[Tagger, dict[Kind, list[str]]]:
    assert recipe.translations
    if not tagger or recipe.keep_base:
        raise InvalidOptionError(
            "--translations needs --init en, and captions in another language."
        )
    translations = read_translations(recipe.translations)
    names = translations.tag_names(tagger.names, language_of(language))
    return Tagger(names, tagger.tensors()), translations.templates


def _folds_of(corpus: Corpus, recipe: Recipe, context: RunContext) -> list[set[str]]:
    """None where the user chose a split, or a setting that only a dev split gives a meaning.

    Nor where six runs would take long: with many photos, a trained encoder or several processes.
    """
    groups = {each.group for each in corpus.examples if each.references}
    is_unsplit = recipe.splits == "given" and bool(corpus.seeded)
    is_small = len(groups) >= _FEWEST_GROUPS and len(corpus.examples) < _SMALL_SET
    needs_dev = recipe.patience or recipe.score_every > 1 or recipe.select_by != "cider"
    is_slow = recipe.fine_tune or recipe.self_critical or context.processes.count > 1
    if recipe.cross_validate and is_unsplit and is_small and not (needs_dev or is_slow):
        return folds(groups, _FOLDS, recipe.seed)
    return []


def _with_room(recipe: Recipe, samples: list[Sample], base: Bundle | None) -> Recipe:
    """Punctuation takes steps too, so a length that the user did not choose grows to fit."""
    inherited = base and recipe.max_length == base.manifest.search.max_length
    if "max_length" in recipe.model_fields_set and not inherited:
        return recipe
    lengths = sorted(len(target.words) for sample in samples for target in sample.targets)
    longest = max(recipe.max_length, lengths[len(lengths) * 99 // 100])
    return recipe.model_copy(update={"max_length": longest})


def _inherited(
    recipe: Recipe, encoder: EncoderSpec, language: str, context: RunContext
) -> tuple[Tagger | None, KindClassifier | None]:
    """They hold for the frozen encoder that they were fitted on."""
    if context.tagger:
        return context.tagger, context.kinds
    if base := context.base:
        tagger = base.tagger if recipe.tag_hints or not recipe.fine_tune else None
        return tagger, None if recipe.fine_tune else base.kinds
    takes_kinds = recipe.kinds and not recipe.fine_tune and not context.frozen
    if not (recipe.tag_hints or takes_kinds):
        return None, None
    heads = {folder: read_summary(folder).head for folder in list_models().values()}
    for folder in sorted(heads, key=lambda f: [heads[f].language != e for e in (language, "en")]):
        head = heads[folder]
        if (
            head.encoder
            and head.encoder.fingerprint == encoder.fingerprint
            and TAGGER in head.files
        ):
            bundle = read_bundle(folder)
            return (
                bundle.tagger if recipe.tag_hints else None,
                bundle.kinds if takes_kinds else None,
            )
    if not recipe.tag_hints:
        return None, None
    raise InvalidOptionError("--tag-hints needs the encoder of a built-in model: swin-t or siglip.")
