"""Rebuild built-in models into the store: `python -m training.built_in.build DATA RUNS NAME...`.

Each stage leaves its result in RUNS, named by its inputs. So the same command goes on after a kill,
and redoes only what a change affects.
"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from swincap.bundles.bundle import Bundle
from swincap.bundles.manifest import DECODER, TAGGER
from swincap.bundles.reading import read_bundle
from swincap.bundles.store import BUILT_IN, is_bundle
from swincap.specs import SearchSpec
from swincap.system.commands import run
from swincap.system.hardware import keep_large_blocks
from training.built_in import photos, shipping
from training.built_in.confidence import with_judged_confidence
from training.built_in.corpus import examples_of
from training.built_in.fast import with_fast_encoder
from training.built_in.features import SWIN
from training.built_in.labels import JUDGEMENTS, read_labels
from training.built_in.materials import Materials
from training.built_in.sets import Photo, coco_originals
from training.built_in.settings import HERE, Declared, ModelSettings, Stage
from training.built_in.stages import key_of
from training.commands.options import CACHE_LIMIT
from training.commands.setup import run_context
from training.data.corpus import Corpus, Example
from training.data.photo_check import check_photos
from training.data.readers.rows import ColumnNames
from training.data.sources import gather
from training.evaluation.calibration import with_ranked_confidence
from training.recipe import Recipe, build_recipe
from training.runs.context import RunContext
from training.runs.plan import plan_run
from training.runs.publishing import as_stored, publish
from training.runs.train import fit_network

program = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

_ALWAYS = {"splits": "none", "degrade": True, "keep_base": False, "clean": False}
_PHOTOS_FOR_PROTOTYPES = 8000
_DOUBTED = 0.2  # of the dev photos, where the settings give no threshold
_log = logging.getLogger(__package__)


@program.command()
def build(
    data: Path, runs: Path, names: list[str], store: Path = BUILT_IN, declared: Path = HERE
) -> None:
    """A model that another starts from is brought up to date first."""
    with run_context(None, "auto", None, 2 * CACHE_LIMIT, overwrite=True) as context:
        builder = Builder(Materials(data, runs, Declared(declared), context), store)
        for name in names:
            builder.make(name)


class Builder:
    def __init__(self, materials: Materials, store: Path) -> None:
        self._materials, self._store, self._context = materials, store, materials.context
        self._made = set[str]()

    def make(self, name: str) -> None:
        if name in self._made:
            return
        settings, folder = self._materials.declared.model(name), self._store / name
        if settings.starts_from:
            self.make(settings.starts_from)
        _log.info("Making %s.", name)
        if settings.image_size:
            bundle = self._distilled(name, settings)
        else:
            bundle = self.trained(name, settings)
            if settings.then:
                bundle = self.continued(name, bundle, self.peoples_captions(settings.then))
            bundle = self._finished(name, bundle, settings)
        with shipping.replacing(folder):
            self._ship(replace(bundle, folder=folder), settings)
        if settings.starts_from and bundle.encoder.sha256 == self._start(settings).encoder.sha256:
            shipping.share_files(folder, self._store / settings.starts_from)
        self._made.add(name)

    def trained(self, name: str, settings: ModelSettings) -> Bundle:
        """A model with a file in translations/ is adapted from the one that it starts from."""
        materials = self._materials
        flags, encoder = dict(settings.training), _encoder_of(settings)
        start = self._start(settings) if settings.starts_from else None
        if (file := materials.declared.folder / f"translations/{name}.toml").exists():
            flags["translations"], context = file, replace(self._context, base=start)
        else:
            earlier = self._store / name  # `make kinds` fits those, for the encoder
            kinds = read_bundle(earlier).kinds if is_bundle(earlier) else None
            spec, tagger = materials.features(encoder).spec, materials.tagger(encoder)
            context = replace(
                self._context, encoder=spec, tagger=tagger, kinds=kinds, teacher=start
            )
        return self._learned(name, self.examples(settings, "train"), flags, context)

    def continued(self, name: str, start: Bundle, added: list[Example]) -> Bundle:
        settings = self._materials.declared.model(name)
        assert settings.then
        by_path = {each.path: each for each in self.examples(settings, "train")}
        replayed = [by_path[path] for path in photos.shuffled(by_path)[: settings.then.replayed]]
        context = replace(self._context, base=start)
        bundle = self._learned(name, added + replayed, settings.then.training, context)
        return bundle.with_manifest(plain_captions=start.manifest.plain_captions)

    def peoples_captions(self, then: Stage) -> list[Example]:
        if not then.captions:
            return []
        data = self._materials.data
        corpus = gather([data / file for file in then.captions], [], ColumnNames(), "none")
        held_out = {path.name for path in photos.pictures_in(data / "coco-originals/images")}
        examples = check_photos(corpus, self._context.cache).examples
        return [each for each in examples if each.path.name not in held_out]

    def _learned(
        self, name: str, train: list[Example], flags: dict[str, Any], context: RunContext
    ) -> Bundle:
        recipe = build_recipe("default", None, _ALWAYS | flags, context.base)
        encoder = _encoder_of(self._materials.declared.model(name))
        context = replace(context, tags=self._materials.tags(encoder, [e.path for e in train]))
        plan, runs = plan_run(Corpus(train), recipe, context), self._materials.runs
        runs.mkdir(parents=True, exist_ok=True)
        network, _ = fit_network(plan, runs / f"{name}-{plan.identity}.safetensors", context)
        bundle = plan.bundle(self._store / name, network.decoder.cpu())
        return replace(bundle, digest=plan.identity)

    def _finished(self, name: str, bundle: Bundle, settings: ModelSettings) -> Bundle:
        """With its search and its confidence."""
        materials, bundle = self._materials, as_served(bundle, settings)
        inspector = self._context.inspector_of(bundle)
        paths = photos.shuffled(each.path for each in self._photos(settings, "train"))
        seen = materials.features(_encoder_of(settings)).pooled(paths[:_PHOTOS_FOR_PROTOTYPES])
        if cost := settings.error_cost:
            judged = read_labels(materials.declared.folder, JUDGEMENTS)
            judged = [row for row in judged if row["model"] == name]
            bundle = with_judged_confidence(bundle, seen, materials.data, judged, inspector, cost)
        else:
            dev = self.examples(settings, "dev")
            bundle = with_ranked_confidence(bundle, seen, dev, inspector, _DOUBTED)
        threshold = settings.low_confidence_below or bundle.manifest.low_confidence_below
        return bundle.with_manifest(low_confidence_below=threshold)

    def _distilled(self, name: str, settings: ModelSettings) -> Bundle:
        assert settings.starts_from and settings.image_size
        materials = self._materials
        paths = photos.shuffled(e.path for e in materials.photos("train") if e.keywords)
        return with_fast_encoder(
            read_bundle(self._store / settings.starts_from),
            settings.image_size,
            paths[: settings.distilled_on],
            materials.features(SWIN),
            materials.runs / name,
        )

    def _ship(self, bundle: Bundle, settings: ModelSettings) -> None:
        """English is scored on COCO's photos as they were published."""
        materials, folder = self._materials, bundle.folder
        if bundle.manifest.language == "en":
            held_out = [e for s in ("dev", "test") for e in coco_originals(materials.data, s)]
        else:
            held_out = self.examples(settings, "dev")
        rows = shipping.source_rows(self._photos(settings, "train"), materials.declared.sources())
        rows += settings.then.sources if settings.then else []
        rows += shipping.kinds_row(self._store / (settings.starts_from or folder.name))
        preface = (materials.declared.folder / f"models/{folder.name}.md").read_text("utf-8")
        card = materials.runs / f"{folder.name}.md"
        card.write_text(preface.replace("<!-- sources -->", "\n".join(rows)), "utf-8")
        own = settings.model_dump(include={"version", "description", "licence"})
        recipe = Recipe(card=card, calibrate=False, encoder=_encoder_of(settings))
        publish(bundle.with_manifest(**own), Corpus(held_out), recipe, self._context, [])

    def _start(self, settings: ModelSettings) -> Bundle:
        """Known by its weights alone, so that a new card or threshold retrains nothing."""
        assert settings.starts_from
        start = read_bundle(self._store / settings.starts_from)
        return replace(start, digest=key_of(*map(start.manifest.files.get, (DECODER, TAGGER))))

    def _photos(self, settings: ModelSettings, split: str) -> list[Photo]:
        """Those that it learns words from, or that its tagger learned from."""
        language = _language_of(settings)
        found = self._materials.photos(split, settings.photos)
        found = [each for each in found if each.is_best_labelled or not settings.best_labelled]
        return [each for each in found if language == "en" or language in each.captions]

    def examples(self, settings: ModelSettings, split: str) -> list[Example]:
        features = self._materials.features(_encoder_of(settings))
        return examples_of(self._photos(settings, split), _language_of(settings), features)


def as_served(bundle: Bundle, settings: ModelSettings) -> Bundle:
    """With the search and the templates of its settings, and its weights rounded to 8 bits."""
    search = SearchSpec(**settings.search)
    templates = settings.templates or bundle.manifest.plain_captions
    return as_stored(
        bundle.with_manifest(search=search, plain_captions=templates, int8_decoder=True)
    )


def _encoder_of(settings: ModelSettings) -> str:
    return str(settings.training.get("encoder", SWIN))


def _language_of(settings: ModelSettings) -> str:
    return str(settings.training.get("language", "en"))


if __name__ == "__main__":
    keep_large_blocks()
    run(program, "build")
