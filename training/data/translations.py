"""A file that gives the built-in tags and template captions in another language."""

import tomllib
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationError

from swincap.analysis.kinds import Kind
from swincap.analysis.tagger import TagName
from swincap.specs import Spec, describe
from swincap.system.files import read_text
from swincap.text.languages.language import Language
from swincap.text.spelling import Spelling, token_of
from training.errors import DataError

_Words = Annotated[str, AfterValidator(lambda text: unicodedata.normalize("NFC", text.strip()))]
_SOME_WORDS = Field(pattern=r"\w")


class Translations(Spec):
    templates: dict[Kind, list[Annotated[str, _SOME_WORDS]]] = {}
    # By a tag's English name: its name, then perhaps its plural and what fills a template's {}.
    tags: dict[str, Annotated[list[_Words], Field(min_length=1, max_length=3)]] = {}

    def tag_names(self, english: Sequence[TagName], language: Language) -> list[TagName]:
        """A tag that the file leaves out keeps its English name."""
        given = {name.strip().lower(): forms for name, forms in self.tags.items()}
        if unknown := given.keys() - {each.name for each in english}:
            raise DataError(
                f"The translations name {min(unknown)!r}, which is no tag of the model."
            )
        return [
            _translated(each, given[each.name], language) if each.name in given else each
            for each in english
        ]


def read_translations(file: Path) -> Translations:
    try:
        return Translations.model_validate(tomllib.loads(read_text(file)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise DataError(f"{file} is not valid TOML: {error}.") from error
    except ValidationError as error:
        raise DataError(f"{file} is not a file of translations: {describe(error)}.") from error


def spelling_of(names: Sequence[TagName], language: Language) -> Spelling:
    """So that a German tag has its capital even where no caption names it."""
    words = (word for each in names for word in each.name.split() if not word.islower())
    return Spelling(usual={token_of(word, language): word for word in words})


def _translated(english: TagName, forms: list[str], language: Language) -> TagName:
    respelt = [" ".join(map(language.respell, form.split())) for form in forms]
    name, plural, phrase = [*respelt, "", ""][:3]
    if not name:
        raise DataError(f"The translation of {english.name!r} is empty.")
    return TagName(name=name, plural=plural or None, phrase=english.phrase and (phrase or name))
