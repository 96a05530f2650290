"""Score the running service: its captions, tags, kinds, confidence and maps."""

import base64
import contextlib
import html
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import typer
from PIL import Image

from benchmarks import load
from benchmarks.truthfulness import Objects, report_objects, report_subjects, report_tags, share
from swincap import Caption
from swincap.images import read_photo
from swincap.text.languages.english import English
from training.built_in import photos
from training.built_in.sets import coco_originals
from training.data.corpus import Example
from training.evaluation.captioning import score_examples
from training.evaluation.scoring import cider_of_each, normalised, summary

_ON_THE_SHEET = 36  # from each set of photos
_ONE_SENTENCE = re.compile(r"[A-Z][^.!?\n]*\.")
_OF_THE_IMAGE = re.compile(r"\b(the|this) (image|picture|photo)", re.IGNORECASE)


@contextlib.contextmanager
def served(model: str) -> Iterator[Callable[[Iterable[bytes]], list[Caption]]]:
    """A function that has a running service caption some files."""
    with (
        load.service("--model", model, "--request-timeout", "300") as running,
        httpx.Client(base_url=running.url, timeout=300, trust_env=False) as client,
        ThreadPoolExecutor(8) as pool,
    ):

        def caption(file: bytes) -> Caption:
            response = client.post("/caption?tags=20", content=file).raise_for_status()
            return Caption.model_validate_json(response.content)

        yield lambda files: list(pool.map(caption, files))


def small_copy(path: Path) -> bytes:
    """As many data sets hold their photos. A model should caption it no better than the photo."""
    Image.fromarray(read_photo(path, 224).pixels).save(file := io.BytesIO(), "WEBP", quality=75)
    return file.getvalue()


def is_flawed(caption: str) -> bool:
    words = normalised(caption, "en").split()
    phrases = list(zip(words, words[1:], words[2:], strict=False))
    return len(set(phrases)) < len(phrases) or words[-1] in English.function_words


def report_captions(name: str, results: Sequence[Caption], examples: Sequence[Example]) -> None:
    captions = [each.caption for each in results]
    print(f"{name}, {len(examples)} photos: {summary(score_examples(captions, examples, 'en'))}")
    print("  a repeated phrase or a dangling end:", share([*map(is_flawed, captions)]))
    whole = [_ONE_SENTENCE.fullmatch(each) and not _OF_THE_IMAGE.search(each) for each in captions]
    print('  one sentence that does not speak of "the image":', share(whole))
    print(f"  words a caption: {np.mean([len(each.tokens) for each in results]):.1f}")
    print(f"  different captions: {len(set(captions))}")
    cider = np.array(cider_of_each(captions, [each.references for each in examples], "en"))
    ranked = cider[np.argsort([each.confidence for each in results])]
    less, more = (half.mean() for half in np.array_split(ranked, 2))
    print(f"  CIDEr by confident half: {more:.1f} against {less:.1f}")
    low = np.array([each.low_confidence for each in results])
    print(f"  low_confidence: {low.mean():.1%}")
    if 0 < low.mean() < 1:
        print(f"  CIDEr of those: {cider[low].mean():.1f}, against {cider[~low].mean():.1f}")


def write_sheet(file: Path, pictures: Sequence[tuple[Path, Caption]]) -> None:
    figures = []
    for path, result in pictures:
        Image.fromarray(read_photo(path, 224).pixels).save(jpeg := io.BytesIO(), "JPEG")
        tags = ", ".join(f"{tag.name} {tag.confidence:.0%}" for tag in (result.tags or [])[:5])
        doubt = " (low)" if result.low_confidence else ""
        source = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
        figures.append(
            '<figure style="display:inline-block;width:224px;margin:8px;vertical-align:top">'
            f'<img alt="" src="{source}">'
            f"<figcaption>{html.escape(result.caption)} {result.confidence:.0%}{doubt}<br>"
            f"<small>{result.kind}: {html.escape(tags)}</small></figcaption></figure>"
        )
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join(['<!doctype html><meta charset="utf-8">', *figures]), "utf-8")
    print(f"Wrote {file}.")


def main(
    data: Path,
    split: str = "test",
    model: str = "en",
    out: Path = Path("runs"),
    subjects: bool = True,
) -> None:
    """DATA holds coco-originals/, coco-more/ and subjects/. Choose settings on --split dev."""
    scenes, boxes = coco_originals(data, split), photos.coco_boxes(data)
    with served(model) as caption_all:
        results = [caption_all(each.path.read_bytes() for each in scenes)]
        language = results[0][0].model.language
        everyday = photos.subjects(data, split) if subjects and language == "en" else []
        results.append(caption_all(each.path.read_bytes() for each in everyday))
        copies = caption_all(small_copy(each.path) for each in scenes if language == "en")
    objects = Objects(sorted({name for each in boxes.values() for name in each}), language)
    own = [boxes[int(each.path.stem)] for each in scenes]
    if language == "en":  # the references, the subjects' names and COCO's tags are in English
        report_captions(f"COCO {split}", results[0], scenes)
        scores = score_examples([each.caption for each in copies], scenes, "en")
        print(f"  CIDEr of small, lossy copies: {scores['cider']:.1f}")
        report_tags(results[0], own, objects)
    report_objects(results[0], own, objects)
    print("  taken for a photo:", share([each.kind == "photo" for each in results[0]]))
    if everyday:
        report_subjects(results[1], everyday)
    sets = [[each.path for each in part] for part in (scenes, everyday)]
    shown = (zip(p[:_ON_THE_SHEET], r, strict=False) for p, r in zip(sets, results, strict=True))
    write_sheet(out / f"captions-{Path(model).name}.html", [e for pairs in shown for e in pairs])


if __name__ == "__main__":
    typer.run(main)
