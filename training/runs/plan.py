"""All that is settled before a run encodes a photo: its splits, words, encoder and identity."""

import copy
import functools
import hashlib
import logging
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from swincap.bundles.bundle import Bundle
from swincap.bundles.manifest import Manifest, SeededSplit
from swincap.decoders.decoder import Decoder
from swincap.specs import DecoderSpec, EncoderSpec, SearchSpec, TokenizerRules
from swincap.text.vocabulary import Vocabulary
from training.data.corpus import Corpus, with_dev
from training.data.language_detection import main_language
from training.data.samples import Sample, dangling_words, prepare_samples
from training.data.splits import SPLITS
from training.data.word_vectors import read_word_vectors
from training.errors import DataError
from training.features.encoder_choice import choose_encoder
from training.recipe import Recipe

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

    @functools.cached_property
    def identity(self) -> str:
        """Settings left at their defaults are not in it, so a release that adds one can resume."""
        digest = hashlib.sha256(self.recipe.model_dump_json(exclude_defaults=True).encode())
        digest.update(
            f"{self.encoder.fingerprint} {self.base.digest if self.base else ''}".encode()
        )
        for example in self.corpus.examples:
            digest.update(repr((example.identity, example.split, example.references)).encode())
        for sample in self.samples:
            digest.update(repr([target.words for target in sample.targets]).encode())
        return digest.hexdigest()[:16]

    def bundle(self, folder: Path, decoder: Decoder) -> Bundle:
        """With no scores, judge or card yet."""
        recipe = self.recipe
        manifest = Manifest(
            version=recipe.version,
            language=self.language,
            licence=recipe.licence,
            encoder=self.encoder,
            feature_size=decoder.project.in_features,
            decoder=recipe.part(DecoderSpec),
            tokenizer=recipe.part(TokenizerRules),
            search=recipe.part(SearchSpec),
            dangling_words=self.dangling_words,
            seeded_splits=self.corpus.seeded,
            drawn_dev=self.corpus.drawn_dev,
        )
        return Bundle(folder.resolve(), manifest, self.vocabulary, [decoder])


def plan_run(corpus: Corpus, recipe: Recipe, base: Bundle | None) -> Plan:
    corpus = replace(corpus, notices=copy.deepcopy(corpus.notices))  # a study's runs share it
    if recipe.splits != "none":
        corpus = with_dev(corpus, SeededSplit(seed=recipe.seed, group_column=recipe.group_column))
    if not (examples := corpus.part("train")):
        raise DataError(
            "No photo is in the train split. Give a file that has some, or --splits random."
        )
    language = recipe.language or main_language([row.caption for e in examples for row in e.rows])
    sizes = ", ".join(f"{len(corpus.part(split))} {split}" for split in SPLITS)
    _log.info("Photos: %s. Language: %s.", sizes, language)
    known = base.vocabulary.words if base else []
    samples, vocabulary = prepare_samples(examples, recipe, language, known, corpus.notices)
    corpus.notices.log()
    dangling = dangling_words(
        samples, vocabulary, language, base.manifest.dangling_words if base else []
    )
    vectors = None
    if recipe.word_vectors:
        torch.manual_seed(recipe.seed)
        vectors = read_word_vectors(recipe.word_vectors, vocabulary, language)
        recipe = recipe.model_copy(update={"embedding_size": vectors.shape[1]})
    encoder = base.encoder if base else choose_encoder(recipe)
    return Plan(corpus, recipe, language, samples, vocabulary, dangling, vectors, encoder, base)
