"""One object for each language's rules."""

from swincap.text.languages.english import English
from swincap.text.languages.language import Language
from swincap.text.languages.vietnamese import Vietnamese


class German(Language):
    with_text, graphic = " mit dem Text „{}“", "eine Grafik"


_LANGUAGES: dict[str, Language] = {
    "de": German(),
    "en": English(),
    "vi": Vietnamese(),
}


def language_of(tag: str) -> Language:
    """For a tag such as `vi` or `vi-VN`."""
    return _LANGUAGES.get(tag.partition("-")[0]) or Language()
