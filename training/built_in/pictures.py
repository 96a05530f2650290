"""Make DATA/kinds: pictures that are not photos, from other sources for training than for the test.

`python -m training.built_in.pictures DATA` needs these Debian packages: chromium
debian-reference-en fonts-dejavu fonts-liberation gimp-help-en git-doc gnuplot-doc gnuplot-nox
librsvg2-bin openclipart-png papirus-icon-theme poppler-utils python3-doc r-doc-pdf refind
tuxpaint-stamps-default wireshark-doc. It also needs the photos of DATA/uncaptioned/ssa, and the
folders of DATA/other that docs/text.md lists.

Of each real set it takes the first pictures in a fixed order, so the last ones stay unseen.
"""

import contextlib
import io
import itertools
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import typer
from PIL import Image, UnidentifiedImageError

from training.built_in.drawn_pictures import Pen
from training.built_in.photos import pictures_in, shuffled
from training.built_in.tag_list import entries
from training.data.non_photos import non_photo

Pictures = Iterator[Image.Image]

_SHARE = Path("/usr/share")
_CLIP_ART = "animals buildings electronics food people plants tools transportation".split()
_LONGEST_SIDE = 800  # pixels: the encoders see far fewer
# Model-labelled: which of the memes for training are screenshots, and which are plain photos or
# unclear. The rest count as drawings.
_MEMES = 120
_POSTS = (
    "355 660 808 924 1038 1054 1059 1230 1271 1328 1434 1682 1729 1780 1811 1813 1862 1871 1882 "
    "1941".split()
)
_NOT_MEMES = "365 598 638 686 905 960 1350 1368 1524 1616 1762 1796 1876".split()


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


def _real(paths: Iterable[Path]) -> Pictures:
    """Leaves out pictures of one colour, such as screenshots of a window that had not opened."""
    for path in paths:
        with contextlib.suppress(UnidentifiedImageError):
            if (image := Image.open(path)).convert("RGBA").getcolors(2) is None:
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
    """By `split/kind/source`: how many to take, and of what.

    The sources of `test` are never trained on. `held-out` has unseen pictures of training's own.
    """
    fonts = sorted(_SHARE.glob("fonts/truetype/dejavu/*.ttf"))
    fonts += sorted(_SHARE.glob("fonts/truetype/liberation*/*.ttf"))
    words = [word for each in entries() for word in each.name.split() if len(word) > 2]
    pen, logo_pen = Pen(words, fonts), Pen(words, fonts)
    grounds, forever = iter(pictures_in(data / "uncaptioned/ssa")), itertools.count
    names = "airline-logos banners car-logos forms memes pacs receipts screenshots".split()
    real = {name: pictures_in(data / "other" / name) for name in names}
    memes, brands = real["memes"][:_MEMES], (data / "other/logos").glob("*.svg")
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
        "train/drawing/openclipart": (110, _opened(clip_art)),
        "train/drawing/pacs": (120, _real(real["pacs"])),
        "train/drawing/banners": (100, _real(real["banners"][:100])),
        "train/drawing/memes": (87, _real(p for p in memes if p.stem not in _POSTS + _NOT_MEMES)),
        "train/drawing/generated": (40, map(pen.banner, grounds)),
        "train/screenshot/appimage": (110, _real(real["screenshots"][:200])),
        "train/screenshot/memes": (20, _real(p for p in memes if p.stem in _POSTS)),
        "train/screenshot/web": (30, _web_pages(sites)),
        "train/screenshot/gimp": (45, _opened(windows, 250)),
        "train/screenshot/terminal": (
            14,
            map(pen.terminal, shuffled(Path(np.__file__).parent.glob("lib/*.py"))),
        ),
        "train/document/pages": (25, _pages(book, forever(20, 9))),
        "train/document/receipts": (15, iter(pen.receipt, None)),
        "train/document/photographed": (30, map(pen.photographed, papers, grounds)),
        "train/document/forms": (40, map(pen.scanned, iter(pen.form, None))),
        "train/document/sroie": (40, _real(real["receipts"])),
        "train/chart/matplotlib": (72, iter(pen.chart, None)),
        "train/logo/papirus": (
            50,
            map(logo_pen.logo, _opened(p for p in icons if "distributor" not in p.name)),
        ),
        "train/logo/brands": (200, map(logo_pen.placed, _opened(brands))),
        "train/logo/cars": (100, map(logo_pen.placed, _real(real["car-logos"]))),
        "train/blank/generated": (40, (non_photo(6 * (n // 2) + n % 2) for n in forever())),
        "test/drawing/tuxpaint": (40, _opened(stamps)),
        "test/screenshot/wireshark": (
            40,
            _opened(_SHARE.glob("doc/wireshark/wsug*/**/ws-*.png"), 300),
        ),
        "test/document/r": (30, _pages("R/doc/manual/R-intro.pdf", forever(8, 3))),
        "test/document/funsd": (40, _real(real["forms"])),
        "test/chart/gnuplot": (40, _gnuplot_demos()),
        "test/logo/refind": (40, _opened(_SHARE.glob("refind/refind/icons/os_*.png"))),
        "test/logo/airlines": (40, _real(real["airline-logos"][40:])),
        "test/blank/smooth": (20, _blanks()),
        "held-out/drawing/banners": (40, _real(real["banners"][100:])),
        "held-out/drawing/memes": (40, _real(real["memes"][_MEMES:])),
        "held-out/screenshot/appimage": (40, _real(real["screenshots"][200:])),
    }


def main(data: Path) -> None:
    for name, (count, pictures) in _sources(data).items():
        (folder := data / "kinds" / name).mkdir(parents=True, exist_ok=True)
        for number, picture in enumerate(itertools.islice(pictures, count)):
            layers = picture.convert("RGBA")
            layers.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            layers.save(folder / f"{number}.png", compress_level=1)
        if not any(folder.iterdir()):
            raise FileNotFoundError(f"There are no pictures for {name}. Install its source.")


if __name__ == "__main__":
    typer.run(main)
