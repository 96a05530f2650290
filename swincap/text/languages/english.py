"""The rules of English."""

import regex

from swincap.text.languages.language import Language

_DETACHED_CLITIC = regex.compile(r"(?<=\w) ('s|n't)\b")  # Flickr8k writes "a dog 's mouth"


class English(Language):
    function_words = frozenset(
        "a an the this that these those some several many each every its his their my your our "
        "and or but while whilst as who which whose where he she they is are was were be being "
        "has have having does of in on at to with without by for from into onto over under "
        "through near next beside behind between across along around against towards toward "
        "during atop among very".split()
    )

    def normalize(self, text: str) -> str:
        return _DETACHED_CLITIC.sub(r"\1", text)
