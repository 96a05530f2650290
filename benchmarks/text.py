"""Measure the reader of text: the words that it finds, those that it makes up, and its cost."""

import csv
import io
import json
import os
import re
import statistics
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import matplotlib
import numpy as np
import typer
from PIL import Image, ImageDraw, ImageFont

from swincap.images import ImageSource, read_photo
from swincap.ocr.lines import UNREADABLE, TextLine
from swincap.ocr.reader import TextReader
from swincap.ocr.tesseract import reads_vietnamese
from training.built_in.photos import pictures_in

_FONTS = Path(matplotlib.get_data_path()) / "fonts/ttf"
_FACES = "DejaVuSans.ttf", "DejaVuSerif.ttf", "DejaVuSans-Bold.ttf"
# Which pictures of a set, in the order of `pictures_in`. The reader's settings were chosen on dev.
_PARTS = {
    "banners": {"dev": slice(0, 50), "test": slice(150, 250)},
    "forms": {"dev": slice(0, 5), "test": slice(40, 55)},
    "screenshots": {"dev": slice(0, 5), "test": slice(300, 315)},
    "photos": {"dev": slice(0, 60), "test": slice(100, 200)},
}
_PHOTO_SETS = "unsplash", "flowers"


class Result(NamedTuple):
    lines: list[TextLine]
    seconds: float  # of a core, with what keeping the picture adds to decoding


def measure(reader: TextReader, source: ImageSource) -> Result:
    start = _cpu_seconds()
    read_photo(source, 224)
    plain = _cpu_seconds()
    photo = read_photo(source, 224, keep_picture=True)
    assert photo.picture is not None
    lines = reader.read(photo.picture, photo.width, photo.height)
    return Result(lines, _cpu_seconds() - plain - (plain - start))


def _cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def words_in(text: str) -> Counter[str]:
    """Runs of letters and digits, ignoring case."""
    return Counter(re.findall(r"[^\W_]+", text.casefold()))


def banner_text(picture: Path) -> str:
    file = picture.parent.with_name("words") / f"gt_{picture.stem}.txt"
    rows = csv.reader(file.read_text("utf-8-sig").splitlines(), skipinitialspace=True)
    return " ".join(row[4] for row in rows if row)


def form_text(picture: Path) -> str:
    file = picture.parent.with_name("annotations") / f"{picture.stem}.json"
    fields = json.loads(file.read_text("utf-8"))["form"]
    return " ".join(word["text"] for field in fields for word in field["words"])


def report_cost(name: str, results: Sequence[Result]) -> None:
    seconds = [each.seconds for each in results]
    print(
        f"{name}, seconds of a core: mean {statistics.mean(seconds):.2f}, 95th percentile "
        f"{np.quantile(seconds, 0.95):.2f}, most {max(seconds):.2f}"
    )


def report_recall(
    name: str, reader: TextReader, paths: Sequence[Path], truth: Callable[[Path], str]
) -> None:
    results = [measure(reader, path) for path in paths]
    there = [words_in(truth(path)) for path in paths]
    read = [words_in(" ".join(line.text for line in each.lines)) for each in results]
    found = sum((one & other).total() for one, other in zip(there, read, strict=True))
    wanted, given = (sum(each.total() for each in counts) for counts in (there, read))
    print(
        f"{len(paths)} {name}: recall {found / wanted:.1%} of {wanted} words, "
        f"precision {found / given:.1%}"
    )
    report_cost(name, results)


def report_photos(reader: TextReader, paths: Sequence[Path]) -> None:
    """Few of these have text. Those that get any are listed, for a person to look at."""
    results = {path: measure(reader, path) for path in paths}
    worded = {path: each.lines for path, each in results.items() if each.lines}
    print(f"{len(paths)} photos of nature: {len(worded) / len(paths):.1%} get any text")
    for path, lines in worded.items():
        print(f"  {path.name}: {[line.text for line in lines[:4]]}")
    report_cost("photos with no text", [each for each in results.values() if not each.lines])
    large = [_as_from_a_phone(path) for path in paths if path not in worded and path in paths[:8]]
    report_cost("the same, enlarged to 12 megapixels", [measure(reader, each) for each in large])


def _as_from_a_phone(path: Path) -> bytes:
    with Image.open(path) as photo:
        photo.resize((4032, 3024)).save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()


def rendered(text: str, number: int) -> Image.Image:
    """In one of three faces and four sizes, dark on light or light on dark."""
    font = ImageFont.truetype(_FONTS / _FACES[number % 3], (16, 20, 28, 40)[number % 4])
    ground, ink = ("#20304a", "white") if number % 5 == 0 else ("white", "black")
    picture = Image.new("RGB", (int(font.getlength(text)) + 40, 90), ground)
    ImageDraw.Draw(picture).text((20, 45), text, ink, font, "lm")
    return picture


def report_accents(name: str, reader: TextReader, sentences: Sequence[str]) -> None:
    """On the first one to six words of each sentence."""
    counts = Counter[str]()
    for number, sentence in enumerate(sentences):
        text = " ".join(sentence.split()[: 1 + number // 2 % 6])
        text = text.upper() if number % 7 == 0 else text
        read = " ".join(line.text for line in measure(reader, rendered(text, number)).lines)
        counts["words"] += words_in(text).total()
        counts["right"] += (words_in(read) & words_in(text)).total()
        counts["wrong"] += (words_in(read) - words_in(text)).total()
        counts["marked as unreadable"] += read.count(UNREADABLE)
    print(f"{len(sentences)} rendered lines of {name}: {dict(counts)}")


def report_languages(reader: TextReader, data: Path, split: str) -> None:
    part = slice(0, 420, 7) if split == "dev" else slice(420, 840, 7)
    notes = json.loads((data / "uit-viic/captions.json").read_text("utf-8"))["annotations"]
    name = f"Vietnamese, {'with' if reads_vietnamese() else 'without'} Tesseract"
    report_accents(name, reader, [note["caption"] for note in notes[part]])
    with (data / "flickr8k/captions_de.csv").open(encoding="utf-8", newline="") as file:
        german = [row["caption"] for row in csv.DictReader(file)]
    report_accents("German", reader, [each for each in german if not each[:25].isascii()][part])


def main(
    data: Path,
    split: str = "test",
    only: Annotated[list[str] | None, typer.Option()] = None,
) -> None:
    """DATA is as docs/text.md says. --only takes banners, forms, screenshots, photos, languages."""
    reader, wanted = TextReader(), only or [*_PARTS, "languages"]
    measure(reader, rendered("Warming up", 1))
    for name, truth in (("banners", banner_text), ("forms", form_text)):
        if name in wanted:
            paths = pictures_in(data / "other" / name)[_PARTS[name][split]]
            report_recall(name, reader, paths, truth)
    if "screenshots" in wanted:
        paths = pictures_in(data / "other/screenshots")[_PARTS["screenshots"][split]]
        report_cost("screenshots", [measure(reader, path) for path in paths])
    if "photos" in wanted:
        sets = (pictures_in(data / "uncaptioned" / name) for name in _PHOTO_SETS)
        report_photos(reader, [path for each in sets for path in each[_PARTS["photos"][split]]])
    if "languages" in wanted:
        report_languages(reader, data, split)


if __name__ == "__main__":
    typer.run(main)
