"""Short captions of photos of one thing, put together from what SigLIP is sure of."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor
from torch.nn.functional import normalize

from training.built_in.tag_list import Entry
from training.built_in.taggers import phrase_of
from training.built_in.text_tower import embed_phrases

_LOGIT_SCALE = 117  # SigLIP's own
_COLOURS = "red orange yellow green blue purple pink black white silver wooden".split()
_NO_COLOUR = "brown grey colorful gold".split()
_UNCHANGED = ["on a white background", "in a hand"]
_INDOORS = ["on a table", "on a wall", "on the floor", "on a shelf", "in a room", *_UNCHANGED]
_OUTDOORS = ["in the grass", "in the water", "in the snow"]
# By a section of the tag list: a word for any of its things, and where they tend to be.
_SETTINGS = {
    "animal": (
        "an animal",
        [
            *_OUTDOORS,
            "on a rock",
            "in a tree",
            "on the ground",
            "in a cage",
            "on a bed",
            *_UNCHANGED,
        ],
    ),
    "bird": (
        "a bird",
        [*_OUTDOORS, "on a branch", "flying in the sky", "on a rock", "on the ground"],
    ),
    "sea animal": ("a sea animal", ["in the water", "on the sand", "on a rock"]),
    "insect": ("an insect", ["on a flower", "on a leaf", "on the ground", "on a web", *_UNCHANGED]),
    "plant": ("a plant", ["in a garden", "in the grass", "in a forest", "in a pot", *_UNCHANGED]),
    "food": (
        "food",
        ["on a plate", "in a bowl", "on a table", "in a store", "on a tree", *_UNCHANGED],
    ),
    "vehicle": (
        "a vehicle",
        [*_OUTDOORS, "on a road", "in the sky", "on the tracks", *_UNCHANGED[:1]],
    ),
    "ride": ("a vehicle", [*_OUTDOORS, "on a street", "in a room", *_UNCHANGED[:1]]),
    "structure": (
        "a structure",
        ["in a city", "in a field", "by the water", "at night", "outside"],
    ),
}
_WITH_A_PERSON = {"instrument": "playing", "clothing": "wearing", "ride": "riding"}
_COLOURED = {*"bird plant tableware appliance thing clothing furniture vehicle ride".split()}
_PEOPLE = ["a man", "a woman", "a child", "a group of people"]


class ShortCaptions:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._vectors: dict[tuple[str, ...], Tensor] = {}

    def __call__(self, pooled: Tensor, thing: Entry, person: float) -> list[str]:
        """For one photo's vector, its surest tag, and the confidence that it shows a person."""
        plain = phrase_of(thing)
        if thing.section in ("place", "person"):
            plain = f"the {thing.name}" if thing.name.endswith(("ocean", "sky")) else plain
            return [f"a view of {plain}" if thing.section == "place" else plain]
        colour = self._sure(pooled, "a photo of a {} object", _COLOURS + _NO_COLOUR, 0.75)
        fits = colour in _COLOURS and thing.section in _COLOURED and " of " not in thing.name
        described = phrase_of(thing, colour) if fits and colour not in thing.name else plain
        if person > 0.8 and thing.section != "structure":
            who = self._sure(pooled, "a photo of {}", _PEOPLE, 0.85) or "a person"
            acts = self._sure(
                pooled, "a person {} something", ["wearing", "holding", "next to"], 0.5
            )
            verb = _WITH_A_PERSON.get(thing.section, "with")
            verb = "with" if verb == "wearing" and acts != "wearing" else verb
            return [f"{who} {verb} {described}", f"{who} {verb} {plain}"]
        noun, places = _SETTINGS.get(thing.section, ("an object", [*_INDOORS, "outside"]))
        where = self._sure(pooled, f"a photo of {noun} {{}}", [*places, "up close"], 0.55)
        if where == "up close":
            return [f"a close up of {each}" for each in (described, plain)]
        return [f"{each} {where}".strip() for each in (described, plain)]

    def _sure(self, pooled: Tensor, template: str, choices: Sequence[str], least: float) -> str:
        """The choice that has that share of the belief, or nothing."""
        phrases = tuple(map(template.format, choices))
        if phrases not in self._vectors:
            self._vectors[phrases] = embed_phrases(phrases, self._cache)
        share, index = (
            (_LOGIT_SCALE * self._vectors[phrases] @ normalize(pooled, dim=0)).softmax(0).max(0)
        )
        return choices[int(index)] if share >= least else ""
