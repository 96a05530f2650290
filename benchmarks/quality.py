"""Score the running service on Flickr8k, and test where its maps point."""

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
from swincap.text import tokenize
from training.corpus import Example, gather
from training.evaluation import score_examples
from training.readers import ColumnNames
from training.scoring import summary

DOG = set("dog dogs puppy puppies".split())
PERSON = set(
    "man men woman women boy boys girl girls child children kid kids person people baby toddler "
    "lady guy".split()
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
    page.save(file := io.BytesIO(), "PNG", compress_level=1)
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


def main(
    data: Path, split: str = "test", model: str = "en", pairs: int = 100, plain: bool = False
) -> None:
    """DATA holds flickr8k/. Each pair is shown in both orders. --plain tests plain weights too."""
    folder = data / "flickr8k"
    examples = gather([folder / "Flickr8k.token.txt"], [folder / "images"], ColumnNames()).part(
        split
    )
    couples = list(
        zip(only_of(examples, DOG, PERSON), only_of(examples, PERSON, DOG), strict=False)
    )[:pairs]
    pictures = [side_by_side(*order) for couple in couples for order in (couple, couple[::-1])]
    dog_on_left = [True, False] * len(couples)
    with (
        load.service("--model", model) as running,
        httpx.Client(base_url=running.url, timeout=60, trust_env=False) as client,
    ):
        captions = caption_all(
            client, [each.path.read_bytes() for each in examples], attention=False
        )
        scores = score_examples([each.caption for each in captions], examples, "en")
        print(f"{len(examples)} photos ({split})  {summary(scores)}")
        for raw in (False, True) if plain else (False,):
            captions = caption_all(client, pictures, raw_attention=raw)
            dogs = pointing(captions, DOG, dog_on_left)
            people = pointing(captions, PERSON, [not left for left in dog_on_left])
            print(
                f"{'plain weights' if raw else 'evidence'}: dog words {dogs}, person words {people}"
            )


if __name__ == "__main__":
    typer.run(main)
