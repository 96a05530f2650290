"""Rebuild a built-in model into the store: `python -m training.built_in.build NAME DATA RUNS`.

Features are cached and runs resume, so the same command goes on after a kill.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from swincap.analysis.kinds import Kind
from swincap.bundles.bundle import Bundle
from swincap.bundles.reading import read_bundle
from swincap.bundles.store import BUILT_IN
from swincap.specs import SearchSpec
from swincap.system.commands import new_program, run
from training.built_in import photos
from training.built_in.cell_probes import with_cell_probes
from training.built_in.confidence import with_everyday_confidence
from training.built_in.corpus import Written, corpus_of, rows_for, written_captions
from training.built_in.fast import share_files, with_fast_encoder
from training.built_in.kinds import fit_kinds
from training.built_in.sets import Features, Sets
from training.built_in.taggers import fit_siglip_tagger, fit_swin_tagger
from training.commands.options import CACHE_LIMIT
from training.commands.setup import run_context
from training.data.corpus import Corpus
from training.data.photo_check import check_photos
from training.data.readers.rows import ColumnNames
from training.data.sources import gather
from training.evaluation.calibration import calibrate
from training.recipe import Recipe, build_recipe
from training.runs.context import RunContext
from training.runs.publishing import publish
from training.runs.train import train

program = new_program("Rebuild a built-in model.")

_ENGLISH: dict[Kind, list[str]] = {
    "drawing": ["a drawing of {}", "a drawing"],
    "screenshot": ["a screenshot"],
    "document": ["a document with text", "a document"],
    "chart": ["a chart"],
    "logo": ["a logo"],
    "blank": ["a blank picture"],
}
_VIETNAMESE: dict[Kind, list[str]] = {
    "drawing": ["một bức vẽ"],
    "screenshot": ["một ảnh chụp màn hình"],
    "document": ["một tài liệu"],
    "chart": ["một biểu đồ"],
    "logo": ["một logo"],
    "blank": ["một ảnh trống"],
}
_GERMAN: dict[Kind, list[str]] = {
    "drawing": ["eine Zeichnung"],
    "screenshot": ["ein Bildschirmfoto"],
    "document": ["ein Dokument"],
    "chart": ["ein Diagramm"],
    "logo": ["ein Logo"],
    "blank": ["ein leeres Bild"],
}
_WORDS: dict[str, dict[str, Any]] = {
    "en-large": {"encoder": "siglip", "epochs": 5},
    "en": {"encoder": "swin-t", "epochs": 3, "weight": "retrieved=0.5"},
}
_SEARCH: dict[str, dict[str, Any]] = {  # chosen on the dev photos, once the words were learned
    "en-large": {"caution": 2.0, "trim_endings": True},
    "en": {"caution": 4.0, "trim_endings": True},
}
_TEACHERS_CAUTION = 0.5


@program.command()
def en_large(data: Path, runs: Path) -> None:
    with run_context(None, "auto", None, CACHE_LIMIT, overwrite=True) as shared:
        sets, written, context = _train_teacher(data, runs, shared)
        corpus = corpus_of(sets, [written], context.cache)
        finish("en-large", runs / "en-large-words", corpus, data, context)


@program.command()
def en(data: Path, runs: Path) -> None:
    """Taught by the run of en-large, which is trained first if need be."""
    with run_context(None, "auto", None, CACHE_LIMIT, overwrite=True) as shared:
        sets, written, _ = _train_teacher(data, runs, shared)
        teacher, swin = read_bundle(runs / "en-large-words"), Features("swin-t", shared)
        assert teacher.tagger
        corpus = corpus_of(sets, [written, taught_captions(teacher, sets, shared)], shared.cache)
        tagger = fit_swin_tagger(sets, sets.siglip, swin, teacher.tagger)
        kinds = fit_kinds(data, swin, sets.training_photos)
        context = replace(shared, tagger=tagger, kinds=kinds, teacher=teacher)
        learn_words("en", corpus, runs, context)
        finish("en", runs / "en-words", corpus, data, context)


@program.command()
def en_fast(data: Path, runs: Path) -> None:
    """From the store's en."""
    with run_context(None, "auto", None, CACHE_LIMIT, overwrite=True) as context:
        teacher, sets = read_bundle(BUILT_IN / "en"), Sets(data, Features("siglip", context))
        inspector = context.inspector_of(teacher)
        bundle = with_fast_encoder(teacher, sets, inspector, runs / "en-fast")
        held_out = Corpus([each for each in sets.coco + sets.flickr if each.split != "train"])
        _ship("en-fast", bundle, held_out, _recipe("en-fast", {}), context, _ENGLISH)
        share_files(BUILT_IN / "en-fast", teacher)


@program.command()
def vi(data: Path, trained: Path) -> None:
    """Give a trained vi the kinds of the store's en, and a confidence fitted on sports-vi.

    The sets that people captioned have too few dev photos for one.
    """
    with run_context(None, "auto", None, CACHE_LIMIT, overwrite=True) as context:
        bundle = replace(read_bundle(trained), kinds=read_bundle(BUILT_IN / "en").kinds)
        inspector = context.inspector_of(bundle)
        recipe = _recipe("vi", {})
        sport = gather([data / "sports-vi/captions.csv"], [], ColumnNames())
        sets = {"uit-viic": "captions.json", "coco": "captions_vi.json"}
        files, folders = (
            [data / k / v for k, v in sets.items()],
            [data / k / "images" for k in sets],
        )
        corpus = check_photos(gather(files, folders, ColumnNames()), context.cache)
        known = Corpus(sport.part("dev") + sport.part("train")[::3] + corpus.part("train"))
        bundle = calibrate(bundle, known, inspector)
        _ship("vi", bundle, corpus, recipe, context, _VIETNAMESE)


@program.command()
def de(data: Path, trained: Path) -> None:
    """Give a trained de the kinds of the store's en."""
    with run_context(None, "auto", None, CACHE_LIMIT, overwrite=True) as context:
        bundle = replace(read_bundle(trained), kinds=read_bundle(BUILT_IN / "en").kinds)
        corpus = gather([data / "flickr8k/captions_de.csv"], [], ColumnNames())
        recipe = _recipe("de", {"calibrate": False})
        _ship("de", bundle, check_photos(corpus, context.cache), recipe, context, _GERMAN)


def taught_captions(teacher: Bundle, sets: Sets, context: RunContext) -> Written:
    """What the teacher writes for each photo that has no caption in the style of COCO's."""
    paths = [each.path for each in sets.paragraphs] + sets.objects + sets.scenes + sets.unseen
    search = teacher.manifest.search.model_copy(
        update={"caution": _TEACHERS_CAUTION, "trim_endings": True}
    )
    teacher = teacher.with_manifest(search=search)
    inspector = context.inspector_of(teacher)
    captions = map(inspector.generator.text_of, inspector.search(paths))
    return {
        path: rows_for(path, "teacher", [text]) for path, text in zip(paths, captions, strict=True)
    }


def _train_teacher(data: Path, runs: Path, context: RunContext) -> tuple[Sets, Written, RunContext]:
    siglip = Features("siglip", context)
    sets = Sets(data, siglip)
    tagger = fit_siglip_tagger(sets, siglip, context.cache)
    written = written_captions(sets, siglip, tagger, context.cache)
    context = replace(context, tagger=tagger, kinds=fit_kinds(data, siglip, sets.training_photos))
    learn_words("en-large", corpus_of(sets, [written], context.cache), runs, context)
    return sets, written, context


def learn_words(name: str, corpus: Corpus, runs: Path, context: RunContext) -> None:
    recipe = _recipe(name, _WORDS[name] | {"other_style": "paragraphs"})
    train(corpus, recipe, runs / f"{name}-words", context)


def finish(name: str, trained: Path, corpus: Corpus, data: Path, context: RunContext) -> None:
    recipe, bundle = _recipe(name, _SEARCH[name]), read_bundle(trained)
    bundle = bundle.with_manifest(search=recipe.part(SearchSpec))
    inspector = context.inspector_of(bundle)
    bundle = with_everyday_confidence(bundle, corpus, photos.subjects(data, "dev"), inspector)
    assert bundle.tagger
    bundle = replace(bundle, tagger=with_cell_probes(bundle.tagger, data, inspector))
    _ship(name, bundle, corpus, recipe, context, _ENGLISH)


def _recipe(name: str, flags: dict[str, Any]) -> Recipe:
    return build_recipe(None, Path(__file__).with_name(f"{name}.toml"), flags)


def _ship(
    name: str,
    bundle: Bundle,
    corpus: Corpus,
    recipe: Recipe,
    context: RunContext,
    templates: dict[Kind, list[str]],
) -> None:
    bundle = bundle.with_manifest(
        format_version=2, version=recipe.version, plain_captions=templates
    )
    publish(replace(bundle, folder=BUILT_IN / name), corpus, recipe, context, [])


if __name__ == "__main__":
    run(program, "build")
