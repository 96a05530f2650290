"""One training run, from a corpus to a bundle and its report."""

import hashlib
import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from swincap.bundle import Bundle, check_target, new_decoder, write_bundle
from swincap.encoders import Encoder, open_encoder
from swincap.manifest import DecoderSpec, EncoderSpec, Manifest, SearchSpec, TokenizerRules
from swincap.rules import Rules
from swincap.search import beam_search
from swincap.text import Vocabulary, compose
from swincap.weights import sha256_of
from training import splits
from training.batches import Batches, Lesson
from training.calibration import calibrate
from training.class_hints import copy_classifier, name_classes
from training.corpus import Corpus, Example
from training.encoder_choice import choose_encoder
from training.errors import DataError
from training.evaluation import score_examples
from training.feature_cache import FeatureCache
from training.inputs import CachedInputs, Inputs, PixelInputs
from training.language import main_language
from training.lessons import dangling_words, prepare_lessons
from training.loop import Loop, best_epoch
from training.network import Network
from training.notices import Notices
from training.outcome import Outcome, read_outcome, run_folder
from training.processes import Processes
from training.recipe import Recipe
from training.report import model_card, write_report
from training.scoring import summary
from training.self_critical import SelfCritic
from training.word_vectors import read_word_vectors

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workplace:
    """What stays the same across the runs of one command."""

    processes: Processes
    cache: Path
    base: Bundle | None = None  # the model to adapt
    overwrite: bool = False
    frozen: Encoder | None = None  # an experiment's stand-in for the recipe's encoder


def train(corpus: Corpus, recipe: Recipe, out: Path, workplace: Workplace) -> Outcome:
    """Resumes a run with the same data and settings, or returns its outcome if it finished."""
    processes, base, folder = workplace.processes, workplace.base, run_folder(out)
    corpus = _with_dev(corpus, recipe)
    if not corpus.part("train"):
        raise DataError(
            "No photo is in the train split. Give a file that has some, or --splits random."
        )
    captions = [row.caption for example in corpus.part("train") for row in example.rows]
    language = recipe.language or main_language(captions)
    sizes = ", ".join(f"{len(corpus.part(split))} {split}" for split in splits.SPLITS)
    _log.info("Photos: %s. Language: %s.", sizes, language)
    known = base.vocabulary.words if base else []
    lessons, vocabulary = prepare_lessons(
        corpus.part("train"), recipe, language, known, corpus.notices
    )
    corpus.notices.log()
    torch.manual_seed(recipe.seed)
    vectors = None
    if recipe.word_vectors:
        vectors = read_word_vectors(recipe.word_vectors, vocabulary, language)
        recipe = recipe.model_copy(update={"embedding_size": vectors.shape[1]})
    encoder = base.encoder if base else choose_encoder(recipe)
    identity = _identity(corpus, lessons, recipe, encoder, base)
    if finished := processes.gather(read_outcome(out, identity))[0]:
        _log.info("%s is already trained, with this data and these settings.", out)
        return finished
    check_target(out, overwrite=workplace.overwrite)
    folder.mkdir(parents=True, exist_ok=True)

    dangling = dangling_words(lessons, vocabulary, base.manifest.dangling_words if base else [])
    rules = Rules(len(vocabulary), processes.device, dangling=vocabulary.encode(dangling))
    critic = SelfCritic(lessons, recipe.part(SearchSpec), rules) if recipe.self_critical else None
    network, inputs = _build(corpus, recipe, encoder, vocabulary, vectors, critic, workplace)
    reader = _Reader(network, inputs, vocabulary, recipe.part(SearchSpec), rules, processes)
    checkpoint = folder / f"checkpoint-{identity}.safetensors"
    loop = Loop(network, Batches(lessons, inputs, recipe, processes), recipe, processes, checkpoint)
    history = loop.run(
        lambda: _score(reader.read(corpus.part("dev")), corpus.part("dev"), language)
    )
    tested = reader.read(corpus.part("test"))
    kept = best_epoch(history, recipe)
    scores = {"dev": kept.dev, "test": _score(tested, corpus.part("test"), language)}
    outcome = Outcome(
        identity=identity,
        history=history,
        kept_epoch=kept.epoch,
        scores={split: values for split, values in scores.items() if values},
        test_captions={str(e.path): c for e, c in zip(corpus.part("test"), tested, strict=True)},
    )
    if processes.leads:
        manifest = Manifest(
            version=recipe.version,
            language=language,
            licence=recipe.licence,
            encoder=encoder,
            feature_size=network.decoder.project.in_features,
            decoder=recipe.part(DecoderSpec),
            tokenizer=recipe.part(TokenizerRules),
            search=recipe.part(SearchSpec),
            dangling_words=dangling,
            scores=outcome.scores,
            seeded_splits=corpus.seeded,
        )
        bundle = Bundle(out.resolve(), manifest, vocabulary, [network.decoder])
        bundle = _publish(bundle, network, corpus, recipe, workplace)
        outcome.digest = bundle.digest
        write_report(folder, bundle, corpus, recipe, outcome, workplace.cache, processes.device)
        checkpoint.unlink()
        for split, values in outcome.scores.items():
            _log.info("%s: %s", split.capitalize(), summary(values))
        _log.info("Wrote %s from epoch %d, and %s.", out, kept.epoch, folder / "report.html")
    return outcome


def _with_dev(corpus: Corpus, recipe: Recipe) -> Corpus:
    """Where the given splits have no dev, a tenth of the training photos become it."""
    notices = Notices()
    notices.by_kind.update({kind: [*entries] for kind, entries in corpus.notices.by_kind.items()})
    examples = corpus.examples
    if not corpus.part("dev") and recipe.splits != "none":
        drawn = splits.seeded_splits((each.group for each in corpus.part("train")), recipe.seed)
        examples = [
            replace(each, split="dev")
            if each.split == "train" and drawn[each.group] == "dev"
            else each
            for each in examples
        ]
    return replace(corpus, examples=examples, notices=notices)


def _identity(
    corpus: Corpus,
    lessons: Sequence[Lesson],
    recipe: Recipe,
    encoder: EncoderSpec,
    base: Bundle | None,
) -> str:
    """Settings left at their defaults are not in it, so a release that adds one can resume."""
    digest = hashlib.sha256(recipe.model_dump_json(exclude_defaults=True).encode())
    digest.update(f"{encoder.fingerprint} {base.digest if base else ''}".encode())
    for example in corpus.examples:
        digest.update(repr((example.identity, example.split, example.references)).encode())
    for _, captions in lessons:
        digest.update(repr(captions).encode())
    return digest.hexdigest()[:16]


def _build(
    corpus: Corpus,
    recipe: Recipe,
    encoder: EncoderSpec,
    vocabulary: Vocabulary,
    vectors: Tensor | None,
    critic: SelfCritic | None,
    workplace: Workplace,
) -> tuple[Network, Inputs]:
    size, backbone = encoder.preprocessing.size, None
    inputs: Inputs
    if recipe.fine_tune:
        from swincap.backbone import load_backbone

        backbone, inputs = load_backbone(encoder), PixelInputs(size, recipe)
    else:
        frozen = workplace.frozen or open_encoder(
            encoder, workplace.processes.device, workplace.cache
        )
        cache = FeatureCache(frozen, workplace.cache)
        inputs = CachedInputs(corpus.examples, cache, size, recipe, workplace.processes)
    sample = inputs(corpus.examples[:1], None)
    feature_size = (backbone(sample) if backbone else sample).shape[-1]
    torch.manual_seed(recipe.seed)
    decoder = new_decoder(recipe.part(DecoderSpec), feature_size, len(vocabulary))
    weights = decoder.state_dict()  # shares the decoder's memory
    if vectors is not None:
        weights["embedding.weight"].copy_(vectors)
    if workplace.base:
        for name, learned in workplace.base.decoders[0].state_dict().items():
            weights[name][: len(learned)] = learned  # new words are the rows after the old ones
    elif decoder.hints:
        copy_classifier(decoder.hints, encoder)
    if decoder.hints:
        name_classes(decoder.hints, vocabulary)
    decoder.embedding.requires_grad_(not recipe.freeze_embeddings)
    return Network(backbone, decoder, recipe, critic), inputs


@dataclass(frozen=True)
class _Reader:
    """Captions held-out photos with the network as it stands, each process taking a share."""

    network: Network
    inputs: Inputs
    vocabulary: Vocabulary
    search: SearchSpec
    rules: Rules
    processes: Processes

    @torch.no_grad()
    def read(self, examples: Sequence[Example]) -> list[str]:
        rank, count, batch = self.processes.rank, self.processes.count, 32
        share, captions = examples[rank::count], []
        for start in range(0, len(share), batch):
            inputs = self.inputs(share[start : start + batch], None).to(self.processes.device)
            features = self.network.encoder(inputs)
            for found in beam_search([self.network.decoder], features, self.search, self.rules):
                captions.append(compose(self.vocabulary.decode(found.sentences[0].words))[0])
        shares = self.processes.gather(captions)
        return [shares[index % count][index // count] for index in range(len(examples))]


def _score(
    captions: list[str], examples: Sequence[Example], language: str
) -> dict[str, float] | None:
    return score_examples(captions, examples, language) if examples else None


def _publish(
    bundle: Bundle, network: Network, corpus: Corpus, recipe: Recipe, workplace: Workplace
) -> Bundle:
    with tempfile.TemporaryDirectory(dir=run_folder(bundle.folder)) as scratch:
        if recipe.fine_tune:
            file = Path(scratch, "encoder.safetensors")
            weights = network.encoder.get_submodule("model").state_dict()
            safetensors.torch.save_file({k: v.cpu().contiguous() for k, v in weights.items()}, file)
            own = {
                "file": str(file),
                "sha256": sha256_of(file),
                "repository": None,
                "revision": None,
            }
            bundle = bundle.with_manifest(encoder=bundle.encoder.model_copy(update=own))
        if recipe.calibrate:
            bundle = calibrate(bundle, corpus, workplace.processes.device, workplace.cache)
        base = workplace.base
        card = model_card(bundle, recipe.card, corpus, [base] if base else [])
        return write_bundle(
            bundle.folder, replace(bundle, card=card), overwrite=workplace.overwrite
        )
