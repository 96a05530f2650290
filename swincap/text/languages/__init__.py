"""One object for each language's rules."""

from swincap.text.languages.english import English
from swincap.text.languages.german import German
from swincap.text.languages.language import Language
from swincap.text.languages.spanish import Spanish
from swincap.text.languages.vietnamese import Vietnamese

_LANGUAGES: dict[str, Language] = {
    "de": German(),
    "en": English(),
    "es": Spanish(),
    "vi": Vietnamese(),
}


def language_of(tag: str) -> Language:
    """For a tag such as `vi` or `vi-VN`."""
    return _LANGUAGES.get(primary_subtag(tag)) or Language()


def primary_subtag(tag: str) -> str:
    """`de`, of `de-AT` or of `DE_at`."""
    return tag.strip().lower().replace("_", "-").partition("-")[0]
