"""Which language captions are in."""

import functools
import logging
import re
from collections.abc import Collection, Sequence

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from swincap.text.languages import language_of

_SAMPLE = 500  # captions
_MARGIN = 20.0  # in log-probability: a short caption often looks a little like another language
_KNOWN = 1 / 3  # of the words: another language shares fewer with a model's vocabulary
_log = logging.getLogger(__name__)


@functools.cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE)


def main_language(captions: Sequence[str]) -> str:
    sample = captions[:: len(captions) // _SAMPLE + 1]
    return str(_identifier().classify(" ".join(sample).lower()[:30_000])[0])


def language_beside(captions: Sequence[str], usual: str, known_words: Collection[str]) -> str:
    """That of a model being adapted, `usual`, unless the captions are plainly in another.

    Names of dishes, cars and plants look foreign to the identifier. So most captions must look
    foreign each by itself, and the model must know few of their words. Latin is taken for names.
    """
    guess = main_language(captions)
    if guess == usual.partition("-")[0]:
        return usual
    sample = [each.lower() for each in captions[:: len(captions) // _SAMPLE + 1]]
    words, known = re.findall(r"[^\W\d]+", " ".join(sample)), set(known_words)
    is_unknown = sum(word in known for word in words) < _KNOWN * len(words)
    foreign = sum(is_foreign(each.split(), usual) for each in sample)
    if guess != "la" and is_unknown and 2 * foreign > len(sample):
        message = "The captions seem to be in %s, and not the starting model's %s. If they are "
        _log.warning(message + "not, give --language %s.", guess, usual, usual)
        return guess
    message = "The captions are taken to be in the starting model's language, %s, though they "
    _log.info(
        message + "look a little like %s. If they are in another, give --language.", usual, guess
    )
    return usual


def is_foreign(words: Sequence[str], language: str) -> bool:
    """Errs toward keeping a caption. A language that the identifier lacks keeps them all."""
    if (rules := language_of(language)).syllabic:
        syllables = [word for word in words if rules.is_syllable(word)]
        if 2 * len(syllables) >= len(words) and not all(word.isascii() for word in syllables):
            return False
    ranked = dict(_identifier().rank(" ".join(words)))
    own = ranked.get(language.partition("-")[0])
    return own is not None and bool(max(ranked.values()) - own > _MARGIN)
