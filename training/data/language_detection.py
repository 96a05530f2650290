"""Which language captions are in."""

import functools
from collections.abc import Sequence

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from swincap.text.languages import language_of

_SAMPLE = 500  # captions
_MARGIN = 20.0  # in log-probability: a short caption often looks a little like another language


@functools.cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE)


def main_language(captions: Sequence[str]) -> str:
    sample = captions[:: len(captions) // _SAMPLE + 1]
    return str(_identifier().classify(" ".join(sample).lower()[:30_000])[0])


def is_foreign(words: Sequence[str], language: str) -> bool:
    """Errs toward keeping a caption. A language that the identifier lacks keeps them all."""
    if (rules := language_of(language)).syllabic:
        syllables = [word for word in words if rules.is_syllable(word)]
        if 2 * len(syllables) >= len(words) and not all(word.isascii() for word in syllables):
            return False
    ranked = dict(_identifier().rank(" ".join(words)))
    own = ranked.get(language.partition("-")[0])
    return own is not None and bool(max(ranked.values()) - own > _MARGIN)
