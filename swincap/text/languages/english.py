"""The rules of English."""

import itertools
from collections.abc import Sequence

import regex

from swincap.text.languages.language import Language, values_of

_DETACHED_CLITIC = regex.compile(r"(?<=\w) ('s|n't)\b")  # Flickr8k writes "a dog 's mouth"

_PARTICIPLE = regex.compile(r"\w{2}(ing|ed)$")
_VOWEL_SOUND = regex.compile(
    r"(?!eu|ewe|one$|u[bklrst][aeiou]|uni|usb)[aeiou]|hour|honest|x\b|suv|rv|8|1[18]\b"
)


class English(Language):
    function_words = frozenset(
        "a an the this that these those some several many each every its his their my your our "
        "and or but while whilst as who which whose where he she they is are was were be being "
        "has have having does of in on at to with without by for from into onto over under "
        "through near next beside behind between across along around against towards toward "
        "during atop among very".split()
    )
    fillers = frozenset("close up group couple pile bunch".split())
    gendered = (("man", "woman", "person"), ("men", "women", "people"), ("boy", "girl", "child"))
    attributes = (
        values_of("red orange yellow green blue purple pink brown/tan black white gray/grey"),
        values_of("two three four five six"),
    )
    with_text, graphic = " with the text “{}”", "a graphic"

    def normalize(self, text: str) -> str:
        return _DETACHED_CLITIC.sub(r"\1", text)

    def may_end_between(self, name: str, following: str) -> bool:
        """Not on a participle, nor inside "a dog bed" or "a cup of tea"."""
        if name.endswith("ing") and name not in ("building", "painting"):
            return False
        return following in self.function_words - {"of"} or bool(_PARTICIPLE.search(following))

    def fold_articles(self, words: Sequence[str]) -> list[str]:
        return ["a" if word == "an" else word for word in words]

    def unfold_articles(self, words: Sequence[str]) -> list[str]:
        pairs = itertools.pairwise([*words, ""])
        return ["an" if word == "a" and _VOWEL_SOUND.match(then) else word for word, then in pairs]
