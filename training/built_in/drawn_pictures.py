"""Seeded charts, receipts, logos and terminals, of which Debian's packages have too few."""

import io
from collections.abc import Sequence
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFilter, ImageFont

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
