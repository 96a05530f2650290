"""Seeded charts, forms, banners and the like, of which too few real ones have free terms."""

import io
from collections.abc import Sequence
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

_STYLES = (
    "default ggplot bmh dark_background fivethirtyeight classic grayscale seaborn-v0_8".split()
)


class Pen:
    def __init__(self, words: Sequence[str], fonts: Sequence[Path]) -> None:
        self._words, self._fonts, self._random = words, fonts, np.random.default_rng(0)

    def chart(self) -> Image.Image:
        random, count = self._random, int(self._random.integers(3, 12))
        values, names = random.gamma(2, 20, (3, count)), [self._text(1) for _ in range(count)]
        with matplotlib.style.context(random.choice(_STYLES)):
            figure = Figure(random.uniform((4, 3), (9, 6)).tolist(), 70)
            shape = random.integers(8)
            axes = figure.add_subplot(projection="3d" if shape == 7 else None)
            walks = random.normal(size=(random.choice([12, 200]), random.integers(1, 5))).cumsum(0)
            [
                lambda: axes.bar(names, values[0], color=random.random(3)),
                lambda: axes.barh(names, values[0], color=random.random((count, 3))),
                lambda: axes.pie(values[0], labels=names),
                lambda: axes.plot(walks, label=self._text(1), linewidth=random.uniform(0.5, 3)),
                lambda: axes.scatter(
                    random.normal(size=200), random.normal(size=200), c=random.random(200)
                ),
                lambda: axes.stackplot(range(count), values),
                lambda: axes.imshow(random.normal(size=(20, 20)).cumsum(0).cumsum(1)),
                lambda: axes.plot(*random.normal(size=(3, 300)).cumsum(1)),
            ][shape]()  # type: ignore[no-untyped-call]
            axes.set_title(self._text(3))
            figure.savefig(file := io.BytesIO())
        return Image.open(file)

    def receipt(self) -> Image.Image:
        random, lines = self._random, int(self._random.integers(10, 34))
        page = Image.new("RGB", (int(random.integers(300, 520)), 130 + 22 * lines), "#f8f6f0")
        pen, font = ImageDraw.Draw(page), self._font(16)
        pen.text((page.width / 2, 40), self._text(2).upper(), "black", self._font(24), "mm")
        for top in range(90, page.height - 40, 22):
            if random.random() < 0.85:
                pen.text((20, top), self._text(2).upper(), "#222", font)
                pen.text((page.width - 20, top), f"{random.gamma(2, 5):.2f}", "#222", font, "ra")
            else:
                pen.line((20, top + 10, page.width - 20, top + 10), "#555")
        return page

    def photographed(self, page: Image.Image, ground: Path) -> Image.Image:
        """A page that lies askew on a patch of a photo, in uneven light."""
        random, size = self._random, (int(1.25 * page.width), int(1.15 * page.height))
        with Image.open(ground) as photo:
            patch = (0, 0.7 * photo.height, 0.3 * photo.width, photo.height)
            scene = photo.convert("RGB").resize(size, box=patch)
        turned = page.convert("RGBA").rotate(random.normal(0, 6), Image.Resampling.BICUBIC, True)
        scene.paste(turned, ((size[0] - turned.width) // 2, (size[1] - turned.height) // 2), turned)
        light = np.linspace(random.uniform(0.6, 1), random.uniform(0.8, 1), size[1])[:, None, None]
        lit = np.array(scene) * light * random.uniform(0.9, 1, 3)
        return Image.fromarray(lit.astype(np.uint8)).filter(ImageFilter.GaussianBlur(0.5))

    def logo(self, icon: Image.Image) -> Image.Image:
        """An icon, a word, or both."""
        random = self._random
        ground = self._colour() if random.random() < 0.3 else "white"
        page = Image.new("RGB", (int(random.choice([400, 400, 700])), 400), ground)
        side, worded = int(random.choice([0, 170, 220, 380])), random.random() < 0.7
        if side:
            mark = icon.convert("RGBA").resize((side, side))
            page.paste(mark, ((page.width - side) // 2, (400 - side) // (5 if worded else 2)), mark)
        if not side or (worded and side < 300):
            word, place = self._text(1), (page.width / 2, 320 if side else 200)
            font = self._font(min(110, int(1.3 * page.width / len(word))))
            ImageDraw.Draw(page).text(place, word.title(), self._colour(), font, "mm")
        return page

    def placed(self, logo: Image.Image) -> Image.Image:
        """A real logo as sites show it: often small, and cropped close or on a light ground."""
        random, mark = self._random, logo.convert("RGBA")
        on_white = Image.alpha_composite(Image.new("RGBA", mark.size, "white"), mark)
        mark = mark.crop(on_white.convert("L").point(lambda shade: shade < 240).getbbox())
        mark.thumbnail((400, int(random.choice([36, 64, 96, 400, 400]))))
        if random.random() < 0.55:
            return mark
        width = int(mark.width * random.uniform(1.05, 1.8))
        height = int(max(mark.height * random.uniform(1.05, 1.5), width * random.uniform(0.3, 1)))
        tint = tuple(random.integers(200, 256, 3).tolist())
        page = Image.new("RGB", (width, height), tint if random.random() < 0.25 else "white")
        page.paste(mark, ((width - mark.width) // 2, (height - mark.height) // 2), mark)
        return page

    def banner(self, photo: Path) -> Image.Image:
        """A few lines of words on a coloured ground, most often beside a photo."""
        random = self._random
        width, height = [(600, 120), (480, 200), (300, 250), (640, 360)][int(random.integers(4))]
        light = random.random() < 0.4
        first = tuple(random.integers(210, 256, 3).tolist()) if light else self._colour()
        ends = (Image.new("RGB", (width, height), c) for c in (first, "white" if light else "#222"))
        fade = Image.linear_gradient("L").resize((width, height))
        page, left, room = Image.composite(next(ends), next(ends), fade), 0, width
        if random.random() < 0.7:
            side = int(width * random.uniform(0.25, 0.5))
            left, room = int(random.choice([0, side])), width - side
            with Image.open(photo) as whole:
                page.paste(ImageOps.fit(whole, (side, height)), (0 if left else room, 0))
        pen, count = ImageDraw.Draw(page), int(random.integers(2, 5))
        for row in range(count):
            words = self._text(int(random.integers(2, 4)) + (row > 0)).capitalize()
            font = self._font(min(int(0.7 * height / count), int(1.6 * room / len(words))))
            place = (left + 10, (row + 0.5) * height / count)
            pen.text(place, words, self._colour() if light else "white", font, "lm")
        return page

    def form(self) -> Image.Image:
        """A page of headings, fields, paragraphs and tables."""
        random, page = self._random, Image.new("RGB", (760, 1000), "white")
        pen, font, top = ImageDraw.Draw(page), self._font(14), 130
        pen.text((380, 70), self._text(3).upper(), "black", self._font(22), "mm")
        end, ruled = random.integers(550, 900), random.random() < 0.7
        while top < end:
            shape, rows = random.integers(3), int(random.integers(2, 6))
            for _ in range(rows):
                if shape == 0:
                    pen.text((70, top), f"{self._text(2).upper()}:", "black", font)
                    pen.text((330, top), self._text(random.integers(4).item()), "black", font)
                    pen.line((320, top + 18, 690, top + 18), "black" if ruled else "white")
                elif shape == 1:
                    pen.text((70, top), self._text(14)[:72], "black", font)
                else:
                    for left in range(70, 690, 155):
                        pen.rectangle((left, top, left + 155, top + 28), None, "black", int(ruled))
                        pen.text((left + 6, top + 6), self._text(1)[:12], "black", font)
                top += 18 if shape == 1 else 28
            top += int(random.integers(10, 60))
        return page

    def scanned(self, page: Image.Image) -> Image.Image:
        """A page as a copier or a fax leaves it: askew, speckled, and in black and white."""
        random = self._random
        grey = page.convert("L").rotate(
            random.normal(0, 1), Image.Resampling.BICUBIC, fillcolor=255
        )
        shades = np.array(grey.filter(ImageFilter.GaussianBlur(0.6)))
        paper = shades + random.normal(0, 12, shades.shape) > random.uniform(160, 205)
        return Image.fromarray(paper & (random.random(shades.shape) > random.uniform(0, 0.002)))

    def terminal(self, code: Path) -> Image.Image:
        random = self._random
        page = Image.new("RGB", random.integers((600, 400), (1200, 800)).tolist(), "#1e1e24")
        pen, font = ImageDraw.Draw(page), self._font(15)
        pen.rectangle((0, 0, page.width, 26), str(random.choice(["#333", "#ddd", "#1e1e24"])))
        lines = code.read_text("utf-8").splitlines()
        for top, line in zip(range(34, page.height, 19), lines, strict=False):
            pen.text((10, top), line, str(random.choice(["#ddd", "#ddd", "#6c6", "#6af"])), font)
        return page

    def _text(self, count: int) -> str:
        return " ".join(self._words[i] for i in self._random.integers(len(self._words), size=count))

    def _font(self, size: int) -> ImageFont.FreeTypeFont:
        return ImageFont.truetype(self._fonts[int(self._random.integers(len(self._fonts)))], size)

    def _colour(self) -> tuple[int, ...]:
        return tuple(self._random.integers(0, 220, 3).tolist())
