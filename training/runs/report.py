"""What a run leaves for people to read: the model card, and a report with curves and samples."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jinja2
import tomli_w
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from swincap.bundles.bundle import Bundle
from swincap.captions.options import Options
from swincap.images import read_photo
from swincap.model import Model, caption_batch, prepare
from swincap.system.files import read_text
from training.data.corpus import Corpus
from training.evaluation.scoring import LABELS
from training.recipe import Recipe
from training.runs.outcome import OUTCOME, Outcome
from training.runs.terms import encoder_terms

_SAMPLES = 6
_THUMBNAIL = 224  # pixels


def _render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(labels=LABELS, **values)


def model_card(bundle: Bundle, recipe: Recipe, corpus: Corpus, bases: Sequence[Bundle]) -> str:
    """Names the caption files, but no photo and no folder."""
    photos = Counter(
        (name, example.split)
        for example in corpus.examples
        for name in {
            ".txt files" if r.file.stem in (example.path.stem, example.path.name) else r.file.name
            for r in example.rows
        }
    )
    return _render(
        "card.md",
        preface=read_text(recipe.card).strip() if recipe.card else f"# {bundle.folder.name}",
        manifest=bundle.manifest,
        sources=sorted({name for name, _ in photos}),
        photos=photos,
        only_scored=bool(corpus.examples) and not corpus.part("train"),
        words=len(bundle.vocabulary.words) - len(bundle.vocabulary.punctuation),
        typed=bundle.spelling is not None,
        has_estimator=bundle.estimator is not None,
        judged=bundle.estimator and bundle.estimator.word_errors,
        fitted=bundle.estimator and len(bundle.estimator.rank_weights),
        kept=bundle.base is not None,
        bases=bases,
        has_classifier=bundle.word_classifier is not None,
        has_tagger=bundle.tagger is not None,
        has_kinds=bundle.kinds is not None,
        encoder_terms=None if bases else encoder_terms(bundle.encoder, recipe),
    )


def write_report(
    folder: Path, model: Model, corpus: Corpus, recipe: Recipe, outcome: Outcome
) -> None:
    """The samples come from the written bundle, by the road that the service takes."""
    settings = tomli_w.dumps(recipe.model_dump(mode="json", exclude_none=True))
    notices = "".join(f"{line}\n" for line in corpus.notices.lines())
    _draw_curves(outcome).savefig(folder / "curves.png")
    samples = []
    for number, example in enumerate((corpus.part("dev") or corpus.examples)[:_SAMPLES], 1):
        (caption,) = caption_batch(model, [prepare(model, example.path, Options())], Options())
        caption.overlay().save(folder / f"sample-{number}.png")
        samples.append((f"sample-{number}.png", example, caption))
    confused = []
    for number, confusion in enumerate(outcome.confusions, 1):
        shown = {
            f"confused-{number}-{n}.jpg": p for n, p in enumerate(confusion.photos[:_SAMPLES], 1)
        }
        for name, path in shown.items():
            photo = read_photo(path, _THUMBNAIL)
            picture, scale = (
                Image.fromarray(photo.pixels),
                _THUMBNAIL / max(photo.width, photo.height),
            )
            size = math.ceil(photo.width * scale), math.ceil(photo.height * scale)
            picture.resize(size).save(folder / name)
        confused.append((confusion, shown))
    page = _render(
        "report.html",
        name=model.summary.name,
        outcome=outcome,
        samples=samples,
        confused=confused,
        cross_validated=bool(model.summary.head.cross_validated),
        settings=settings,
        notices="\n".join(corpus.notices.lines(5)),
    )
    files = {"settings.toml": settings, "notices.txt": notices, "report.html": page}
    for name, text in (files | {OUTCOME: outcome.model_dump_json(indent=1)}).items():
        (folder / name).write_text(text, encoding="utf-8", errors="backslashreplace")


def _draw_curves(outcome: Outcome) -> Figure:
    figure = Figure(figsize=(10, 3.5), layout="constrained")
    loss, scores = figure.subplots(1, 2)
    loss.plot([e.epoch for e in outcome.history], [e.loss for e in outcome.history], marker=".")
    loss.set_title("Training loss")
    scored = {each.epoch: each.dev for each in outcome.history if each.dev}
    for name in ("bleu4", "rouge_l", "cider"):
        scores.plot(
            list(scored), [s[name] for s in scored.values()], marker=".", label=LABELS[name]
        )
    scores.set_title("Dev scores" if scored else "No dev split")
    scores.legend()
    for axes in (loss, scores):
        axes.axvline(outcome.kept_epoch, color="grey", linestyle=":")
        axes.set_xlabel("Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
