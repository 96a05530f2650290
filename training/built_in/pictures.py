"""Make DATA/kinds: pictures that are not photos, from other sources for training than for the test.

`python -m training.built_in.pictures DATA` needs these Debian packages: chromium
debian-reference-en fonts-dejavu fonts-liberation gimp-help-en git-doc gnuplot-doc gnuplot-nox
librsvg2-bin openclipart-png papirus-icon-theme poppler-utils python3-doc r-doc-pdf refind
tuxpaint-stamps-default wireshark-doc.
"""

import contextlib
import io
import itertools
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import typer
from PIL import Image

from training.built_in.drawn_pictures import Pen
from training.built_in.photos import pictures_in, shuffled
from training.built_in.tag_list import entries
from training.data.non_photos import non_photo

Pictures = Iterator[Image.Image]

_SHARE = Path("/usr/share")
_CLIP_ART = "animals buildings electronics food people plants tools transportation".split()


def _output(*command: str | int | Path) -> Image.Image:
    done = subprocess.run([*map(str, command)], capture_output=True, input=b"", check=False)
    return Image.open(io.BytesIO(done.stdout))


def _opened(paths: Iterable[Path], least: int = 100) -> Pictures:
    for path in shuffled(paths):
        with contextlib.suppress(Image.DecompressionBombError):
            if path.suffix == ".svg":
                yield _output("rsvg-convert", "--width", 400, "--keep-aspect-ratio", path)
            elif least <= min((image := Image.open(path)).size) <= 2000:
                yield image


def _pages(file: str, numbers: Iterable[int]) -> Pictures:
    for number in numbers:
        yield _output("pdftoppm", "-png", "-r", 60, "-f", number, "-l", number, _SHARE / file)


def _web_pages(files: Iterable[Path]) -> Pictures:
    from playwright.sync_api import sync_playwright

    sizes = itertools.cycle([(1280, 800), (390, 800), (1600, 900)])
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path="/usr/bin/chromium").new_page()
        for number, (file, (width, height)) in enumerate(zip(files, sizes, strict=False)):
            page.set_viewport_size({"width": width, "height": height})
            page.emulate_media(color_scheme="light" if number % 4 else "dark")
            page.goto(file.as_uri())
            yield Image.open(io.BytesIO(page.screenshot()))


def _gnuplot_demos() -> Pictures:
    for demo in shuffled((_SHARE / "doc/gnuplot/examples").glob("*.dem")):
        first = demo.read_text("latin-1").partition("\npause")[0]
        if not any(word in first for word in ("image", "set out", "system", "`", "table", "save")):
            with contextlib.suppress(OSError):  # some draw nothing before they pause
                script = f"set term pngcairo\n{first}\n".encode("latin-1")
                done = subprocess.run("gnuplot", input=script, capture_output=True, cwd=demo.parent)
                yield Image.open(io.BytesIO(done.stdout))


def _blanks() -> Pictures:
    """Unlike the generated blanks of training: a covered lens, a wall, an empty scan."""
    random = np.random.default_rng(0)
    while True:
        shades = (
            random.choice([6, 120, 200, 248])
            + random.normal(0, 5, 3)
            + random.normal(0, 3, (3, 3, 1))
        )
        smooth = np.array(Image.fromarray(shades.clip(0, 255).astype(np.uint8)).resize((640, 480)))
        yield Image.fromarray(
            (smooth + random.normal(0, 2, smooth.shape)).clip(0, 255).astype(np.uint8)
        )


def _sources(data: Path) -> dict[str, tuple[int, Iterable[Image.Image]]]:
    """By `split/kind/source`: how many to take, and of what."""
    fonts = sorted(_SHARE.glob("fonts/truetype/dejavu/*.ttf"))
    fonts += sorted(_SHARE.glob("fonts/truetype/liberation*/*.ttf"))
    pen = Pen([word for each in entries() for word in each.name.split() if len(word) > 2], fonts)
    grounds, forever = iter(pictures_in(data / "paragraphs")), itertools.count
    book, gimp = "debian-reference/debian-reference.en.pdf", _SHARE / "gimp/2.0/help/en/images"
    icons = (p for p in _SHARE.glob("icons/Papirus/64x64/apps/*.svg") if not p.is_symlink())
    clip_art = (p for each in _CLIP_ART for p in _SHARE.glob(f"openclipart/png/{each}/**/*.png"))
    sites = shuffled(_SHARE.glob("doc/python3/html/*/*.html"))[:30]
    sites += shuffled(_SHARE.glob("doc/git-doc/git-*.html"))[:6]
    windows = [*gimp.glob("preferences/*.png"), *gimp.glob("dialogs/*dialog*.png")]
    papers = (
        p
        for pair in zip(_pages(book, forever(31, 5)), iter(pen.receipt, None), strict=False)
        for p in pair
    )
    stamps = _SHARE.glob("tuxpaint/stamps/**/cartoon/*.[ps][nv]g")
    return {
        "train/drawing/openclipart": (140, _opened(clip_art)),
        "train/screenshot/web": (36, _web_pages(sites)),
        "train/screenshot/gimp": (45, _opened(windows, 250)),
        "train/screenshot/terminal": (
            14,
            map(pen.terminal, shuffled(Path(np.__file__).parent.glob("lib/*.py"))),
        ),
        "train/document/pages": (25, _pages(book, forever(20, 9))),
        "train/document/receipts": (15, iter(pen.receipt, None)),
        "train/document/photographed": (50, map(pen.photographed, papers, grounds)),
        "train/chart/matplotlib": (72, iter(pen.chart, None)),
        "train/logo/papirus": (
            120,
            map(pen.logo, _opened(p for p in icons if "distributor" not in p.name)),
        ),
        "train/blank/generated": (40, (non_photo(6 * (n // 2) + n % 2) for n in forever())),
        "test/drawing/tuxpaint": (40, _opened(stamps)),
        "test/screenshot/wireshark": (
            40,
            _opened(_SHARE.glob("doc/wireshark/wsug*/**/ws-*.png"), 300),
        ),
        "test/document/r": (30, _pages("R/doc/manual/R-intro.pdf", forever(8, 3))),
        "test/chart/gnuplot": (40, _gnuplot_demos()),
        "test/logo/refind": (40, _opened(_SHARE.glob("refind/refind/icons/os_*.png"))),
        "test/blank/smooth": (20, _blanks()),
    }


def main(data: Path) -> None:
    for name, (count, pictures) in _sources(data).items():
        (folder := data / "kinds" / name).mkdir(parents=True, exist_ok=True)
        for number, picture in enumerate(itertools.islice(pictures, count)):
            picture.convert("RGBA").save(folder / f"{number}.png", compress_level=1)


if __name__ == "__main__":
    typer.run(main)
