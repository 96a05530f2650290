"""Score the running service: its captions, its confidence, and where its maps point."""

import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import typer
from PIL import Image

from benchmarks import load
from swincap import Caption
from swincap.text.tokens import tokenize
from training.data.corpus import Example
from training.data.non_photos import non_photo
from training.data.readers.rows import ColumnNames
from training.data.sources import gather
from training.evaluation.captioning import score_examples
from training.evaluation.scoring import cider_of_each, plain, summary

DOG = set("dog dogs puppy puppies".split())
PERSON = set(
    "man men woman women boy boys girl girls child children kid kids person people baby toddler "
    "lady guy".split()
)
DANGLING = set(
    "a an the and or but while as of in on at to with by for from into onto over under through "
    "near behind beside across along around against towards toward".split()
)


def caption_all(client: httpx.Client, files: Sequence[bytes], **query: str | bool) -> list[Caption]:
    def caption(file: bytes) -> Caption:
        response = client.post("/caption", content=file, params=query).raise_for_status()
        return Caption.model_validate_json(response.content)

    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(caption, files))


def only_of(examples: Sequence[Example], wanted: set[str], other: set[str]) -> list[Path]:
    """Photos where most references name the one subject, and none names the other."""
    paths = []
    for example in examples:
        captions = [set(tokenize(text, "en", keep_numbers=False)) for text in example.references]
        if sum(bool(c & wanted) for c in captions) >= 3 and not any(c & other for c in captions):
            paths.append(example.path)
    return paths


def side_by_side(left: Path, right: Path) -> bytes:
    page = Image.new("RGB", (448, 224))
    for path, offset in ((left, 0), (right, 224)):
        with Image.open(path) as image:
            page.paste(image.resize((224, 224)), (offset, 0))
    return as_png(page)


def as_png(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def pointing(captions: Sequence[Caption], words: set[str], on_left: Sequence[bool]) -> str:
    """How often the first such word has more weight on its subject's side, middle column apart."""
    hits = []
    for caption, left in zip(captions, on_left, strict=True):
        if token := next((t for t in caption.tokens if t.text.lower() in words), None):
            columns = np.array(token.attention).sum(0)
            half = len(columns) // 2
            hits.append((columns[:half].sum() > columns[-half:].sum()) == left)
    return f"{np.mean(hits):.1%} of {len(hits)}"


def is_flawed(caption: str) -> bool:
    words = plain(caption, "en").split()
    phrases = list(zip(words, words[1:], words[2:], strict=False))
    return len(set(phrases)) < len(phrases) or words[-1] in DANGLING


def report_captions(client: httpx.Client, name: str, examples: Sequence[Example]) -> None:
    results = caption_all(client, [each.path.read_bytes() for each in examples], attention=False)
    captions = [each.caption for each in results]
    print(f"{name}, {len(examples)} photos: {summary(score_examples(captions, examples, 'en'))}")
    print(f"  a repeated phrase or a dangling end: {np.mean(list(map(is_flawed, captions))):.1%}")
    print(f"  different captions: {len(set(captions))}")
    cider = np.array(cider_of_each(captions, [each.references for each in examples], "en"))
    ranked = cider[np.argsort([each.confidence for each in results])]
    less, more = (half.mean() for half in np.array_split(ranked, 2))
    print(f"  CIDEr by confident half: {more:.1f} against {less:.1f}, {more / less:.2f} times")
    low = np.array([each.low_confidence for each in results])
    print(f"  low_confidence: {low.mean():.1%}, with CIDEr {cider[low].mean():.1f}")
    print(f"  the rest have {cider[~low].mean():.1f}")
    print(f"  of the better half of captions, {low[cider > np.median(cider)].mean():.1%} are low")


def report_non_photos(client: httpx.Client) -> None:
    """Of the kinds that the judge was fitted on, from other seeds."""
    pictures = [as_png(non_photo(number)) for number in range(6000, 6120)]
    low = np.array([each.low_confidence for each in caption_all(client, pictures, attention=False)])
    kinds = {
        "blank": low[::6],
        "noise": low[1::6],
        "screenshots and logos": low.reshape(-1, 6)[:, 2:],
    }
    print("low_confidence:", ", ".join(f"{k} {v.sum()} of {v.size}" for k, v in kinds.items()))


def report_maps(client: httpx.Client, examples: Sequence[Example], pairs: int, raw: bool) -> None:
    couples = list(
        zip(only_of(examples, DOG, PERSON), only_of(examples, PERSON, DOG), strict=False)
    )[:pairs]
    pictures = [side_by_side(*order) for couple in couples for order in (couple, couple[::-1])]
    captions = caption_all(client, pictures, raw_attention=raw)
    dogs = pointing(captions, DOG, [True, False] * len(couples))
    people = pointing(captions, PERSON, [False, True] * len(couples))
    print(f"{'Plain weights' if raw else 'Evidence'}: dog words {dogs}, person words {people}")


def main(
    data: Path, split: str = "test", model: str = "en", pairs: int = 100, raw: bool = False
) -> None:
    """DATA holds flickr8k/ and coco/. Pairs are shown in both orders. --raw adds plain weights."""
    flickr = gather([data / "flickr8k/Flickr8k.token.txt"], [], ColumnNames()).part(split)
    coco = gather([data / "coco/captions_dev.json"], [], ColumnNames(), "none").examples
    with (
        load.service("--model", model) as running,
        httpx.Client(base_url=running.url, timeout=60, trust_env=False) as client,
    ):
        report_captions(client, f"Flickr8k {split}", flickr)
        report_captions(client, "COCO dev", coco)
        report_non_photos(client)
        for plain_weights in (False, True) if raw else (False,):
            report_maps(client, flickr, pairs, plain_weights)


if __name__ == "__main__":
    typer.run(main)
