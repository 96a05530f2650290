"""Whether captions, tags and maps are true of the picture, by COCO's boxes and known subjects."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from swincap import Caption
from swincap.analysis.mentions import Mentions
from swincap.analysis.tagger import TagName
from swincap.captions.tags import keywords_of
from swincap.text.tokens import tokenize
from training.built_in.photos import Box, Subject
from training.built_in.settings import HERE
from training.built_in.tag_list import COCO_NAMES, entries
from training.data.translations import read_translations

Boxes = Mapping[str, Sequence[Box]]

# Other words for COCO's objects, in the manner of CHAIR (Rohrbach et al., 2018). Model-written.
_SYNONYMS = {
    "person": "man men woman women people boy girl child children kid guy lady ladies baby babies "
    "player skier surfer skateboarder snowboarder batter catcher chef rider bride groom",
    "airplane": "plane jet aircraft airliner jetliner",
    "bicycle": "bike",
    "motorcycle": "bike motorbike scooter dirt-bike motor-bike",
    "car": "taxi van suv jeep",
    "boat": "ship sailboat canoe kayak yacht",
    "bird": "duck goose geese seagull pigeon parrot swan owl eagle",
    "dog": "puppy puppies",
    "cat": "kitten",
    "cow": "cattle bull calf",
    "sheep": "lamb ram",
    "horse": "pony",
    "couch": "sofa",
    "dining table": "table desk",
    "tv": "television monitor",
    "cell phone": "phone cellphone smartphone",
    "sports ball": "ball",
    "tennis racket": "racket racquet",
    "baseball bat": "bat",
    "baseball glove": "glove mitt",
    "fire hydrant": "hydrant",
    "refrigerator": "fridge",
    "oven": "stove",
    "cup": "mug",
    "donut": "doughnut",
    "sandwich": "burger hamburger",
    "hot dog": "hotdog",
    "suitcase": "luggage",
    "handbag": "purse",
    "teddy bear": "stuffed-bear",
    "traffic light": "stop-light stoplight",
    "hair drier": "hair-dryer",
    "mouse": "mice",
    "knife": "knives",
}
_NO_OBJECT = ["train station", "train track", "bus stop", "microwave oven", "toilet paper"]
_YOUNG = ["baby elephant", "baby giraffe", "baby zebra", "baby bear", "baby sheep", "baby cow"]


# In other languages, the words for objects that are not the translation of a tag. Model-written.
_OTHER_WORDS = {
    "de": {
        "person": "mann mannes männer männern frau frauen junge jungen mädchen kindern menschen "
        "leute leuten spieler spielern spielerin tennisspielerin skifahrern skifahrerin surferin",
        "car": "autos",
        "cup": "becher",
        "train": "personenzug güterzug",
    },
    "es": {
        "person": "hombre hombres mujer mujeres niña niñas niños chico chica gente jugador "
        "jugadores jugadora esquiadora",
        "car": "coche coches",
        "dining table": "mesas",
    },
    "vi": {
        "person": "đàn-ông phụ-nữ cậu-bé bé-gái cô-bé cô-gái đứa-trẻ cầu-thủ vận-động-viên",
        "dining table": "bàn",
        "dog": "chó",
        "cat": "mèo",
    },
}
_NO_OBJECT_ELSEWHERE = ["màu cam", "color naranja"]


class Objects:
    """COCO's objects that a caption names."""

    def __init__(self, names: Sequence[str], language: str = "en") -> None:
        self.names, self._language = names, language
        self._meanings: dict[str, set[str]] = {phrase: set() for phrase in _NO_OBJECT}
        self._meanings |= {phrase: {phrase.split()[1]} for phrase in _YOUNG}
        for name in names:
            for word in [name, COCO_NAMES.get(name, name), *_SYNONYMS.get(name, "").split()]:
                self._meanings.setdefault(word.replace("-", " "), set()).add(name)
        if language != "en":
            self._meanings = self._translated(self._meanings)
        self._words, endings = list(self._meanings), ("s", "es") if language == "en" else ("n",)
        self._mentions = Mentions(
            [TagName(name=w, synonyms=[w + end for end in endings]) for w in self._words]
        )

    def __call__(self, caption: str, boxes: Boxes) -> Iterator[tuple[int, list[Box]]]:
        """For each, the place of its word, and its boxes if it is there."""
        words = tokenize(caption, self._language, keep_numbers=True)
        for word, place in self._mentions(words).items():
            if meanings := self._meanings[self._words[word]]:
                yield place, [box for name in meanings for box in boxes.get(name, [])]

    def _translated(self, english: Mapping[str, set[str]]) -> dict[str, set[str]]:
        """Every tag is listed, so that a longer name hides an object's that is part of it."""
        meanings = {phrase: set[str]() for phrase in _NO_OBJECT_ELSEWHERE}
        roles = {each.name for each in entries() if "person" in each.implies}
        for tag, forms in read_translations(
            HERE / f"translations/{self._language}.toml"
        ).tags.items():
            for form in filter(None, forms[:2]):
                words = " ".join(tokenize(form, self._language, keep_numbers=True))
                own = {"person"} if tag in roles else english.get(tag, set())
                meanings.setdefault(words, set()).update(own)
        for name, others in _OTHER_WORDS.get(self._language, {}).items():
            meanings |= {word.replace("-", " "): {name} for word in others.split()}
        return meanings


def share(hits: Sequence[object]) -> str:
    return f"{np.mean([*map(bool, hits)]):.1%} of {len(hits)}" if hits else "none"


def peaks_in(grid: Sequence[Sequence[float]], boxes: Sequence[Box]) -> bool:
    """Whether the middle of the strongest cell is within half a cell of a box."""
    y, x = (np.array(divmod(np.argmax(grid), len(grid))) + 0.5) / len(grid)
    near = 0.5 / len(grid)
    return any(a - near <= x <= c + near and b - near <= y <= d + near for a, b, c, d in boxes)


def report_objects(results: Sequence[Caption], boxes: Sequence[Boxes], objects: Objects) -> None:
    # A word with a hyphen has one map.
    named = [
        list(objects(r.caption.replace("-", ""), b)) for r, b in zip(results, boxes, strict=True)
    ]
    print("  name an object that has a box:", share([any(b for _, b in each) for each in named]))
    print("  name an object with no box:", share([any(not b for _, b in each) for each in named]))
    peaks = [
        peaks_in(result.tokens[place].attention or [], own)
        for result, each in zip(results, named, strict=True)
        for place, own in each
        if own
    ]
    print("  named objects whose map peaks in their box:", share(peaks))


def report_tags(results: Sequence[Caption], boxes: Sequence[Boxes], objects: Objects) -> None:
    print(f"  keywords a photo: {np.mean([len(keywords_of(each)) for each in results]):.1f}")
    coco_name = {COCO_NAMES.get(name, name): name for name in objects.names}
    tags = [
        (tag, result.image, own.get(coco_name[tag.name], []))
        for result, own in zip(results, boxes, strict=True)
        for tag in result.tags or []
        if tag.name in coco_name
    ]
    for low, high in ((0.2, 0.5), (0.5, 0.8), (0.8, 1.01)):
        there = [own for tag, _, own in tags if low <= tag.confidence < high]
        print(f"  tags of confidence {low} to {min(high, 1)} that have a box:", share(there))
    middles = [
        (np.reshape(tag.box, (2, 2)).mean(0) / (size.width, size.height), own)
        for tag, size, own in tags
        if own and tag.box and tag.confidence >= 0.5
    ]
    inside = [any(a <= x <= c and b <= y <= d for a, b, c, d in own) for (x, y), own in middles]
    print("  of those over 0.5, the middle of the tag's box is on the object:", share(inside))


def report_subjects(results: Sequence[Caption], subjects: Sequence[Subject]) -> None:
    pairs = list(zip(subjects, results, strict=True))
    print("Subjects named:", share([s.is_named_in(r.caption) for s, r in pairs]))
    print("  unflagged:", share([not r.low_confidence for r in results]))
    print(
        "  named, of those:",
        share([s.is_named_in(r.caption) for s, r in pairs if not r.low_confidence]),
    )
    tagged = [s.is_named_in(", ".join(tag.name for tag in (r.tags or [])[:5])) for s, r in pairs]
    print("  among five tags:", share(tagged))
