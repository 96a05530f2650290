"""Training captions to tokens, as typed or as lower-case words, with every change counted."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

import regex

from swincap.text.languages import language_of
from swincap.text.languages.language import Language
from swincap.text.spelling import Cut, Speller, Spelling, is_spelling, learn_spelling, token_of
from swincap.text.tokens import tokenize, without_markup
from training.data.cleaning import Repairer, clean, is_usable, note_repair
from training.data.notices import Notices
from training.data.readers.rows import Row
from training.data.words import cut, is_unspaced
from training.recipe import Recipe

_HIDDEN = regex.compile(r"[\p{Cc}\p{Cs}\u00ad\ufeff--\s]", regex.V1)
_SPACES = regex.compile(r"[ \t\n\r\v\f\x85\u2028\u2029]+")  # a no-break space is meant
_DETACHED = regex.compile(r" (?=[.,](?:\s|$))")  # as in Flickr8k
# What lower-case words lose. A capital at the start and a stop at the end are written back.
_LOSSES = {
    "Changed, capitals lowered": regex.compile(r"(?<=.)\p{Lu}"),
    "Changed, punctuation removed": regex.compile(r"[^\w\s'’](?!\s*$)|[^\w\s.]\s*$"),
}
_NUMBER = regex.compile(r"(?<!\p{L}\p{N}*)\p{N}++(?!\p{L})")


def typed_tokens(
    rows: Sequence[Row], recipe: Recipe, language: str, notices: Notices, known: Spelling | None
) -> tuple[list[list[str]], Spelling]:
    """Each row's tokens, or none if it is dropped. `known` is that of a model being adapted."""
    rules = language_of(language)
    captions = [cut(_tidied(row, recipe, language, notices)) for row in rows]
    if recipe.clean:
        captions = _repaired(rows, captions, recipe, language, notices)
        captions = _with_capitals(rows, captions, rules, notices)
    spelling = learn_spelling(captions, rules)
    if known:
        seen = {token_of(word, rules) for each in captions for word in each.words}
        others = {token: word for token, word in known.usual.items() if token not in seen}
        spelling = spelling.model_copy(update={"usual": others | spelling.usual})
    speller = Speller(spelling, rules, recipe.fold_articles)
    return [speller.split(each) if each.words else [] for each in captions], spelling


def lower_case_tokens(
    rows: Sequence[Row], recipe: Recipe, language: str, notices: Notices
) -> list[list[str]]:
    losses = _LOSSES | ({} if recipe.keep_numbers else {"Changed, numbers removed": _NUMBER})
    for row in rows:
        for kind, pattern in losses.items():
            if pattern.search(row.caption):
                notices.add(f"{kind} (see --as-typed)", row, row.caption)
        if is_unspaced(row.caption):
            notices.add("Warning, whole clauses read as words (see --as-typed)", row, row.caption)
    numbers = recipe.keep_numbers
    if recipe.clean:
        only = bool(recipe.language)
        captions = clean(rows, language, notices, keep_numbers=numbers, drop_foreign=only)
    else:
        captions = [tokenize(row.caption, language, keep_numbers=numbers) for row in rows]
    fold = language_of(language).fold_articles
    return [*map(fold, captions)] if recipe.fold_articles else captions


def _tidied(row: Row, recipe: Recipe, language: str, notices: Notices) -> str:
    steps: list[tuple[str, Callable[[str], str]]] = [
        ("Changed, HTML removed", without_markup),
        ("Changed, control characters removed", lambda text: _HIDDEN.sub("", text)),
        ("Changed, accents composed (NFC)", lambda text: unicodedata.normalize("NFC", text)),
        ("Changed, extra spaces removed", lambda text: _SPACES.sub(" ", text).strip()),
    ]
    if recipe.clean:
        normalize = language_of(language).normalize
        steps += [("Repaired, spacing", lambda text: normalize(_DETACHED.sub("", text)))]
    text = row.caption
    for kind, step in steps:
        if (changed := step(text)) != text:
            notices.add(kind, row, text)
        text = changed
    return text


def _repaired(
    rows: Sequence[Row], captions: Sequence[Cut], recipe: Recipe, language: str, notices: Notices
) -> list[Cut]:
    """A word with a capital in it is left alone, since it may be a name or a code."""
    rules = language_of(language)
    tokens = [[token_of(word, rules) for word in each.words] for each in captions]
    repairer, repaired = Repairer(tokens, language), []
    for row, caption, own in zip(rows, captions, tokens, strict=True):
        if not is_usable(row, own, recipe.language, notices):
            repaired.append(cut(""))
            continue
        words = list(caption.words)
        for place, token in enumerate(own):
            if words[place].islower() and (parts := repairer.repair(token)) != [token]:
                note_repair(row, token, parts, notices)
                words[place] = " ".join(parts)
        repaired.append(caption if words == caption.words else cut(Cut(words, caption.gaps).text))
    return repaired


def _with_capitals(
    rows: Sequence[Row], captions: Sequence[Cut], rules: Language, notices: Notices
) -> list[Cut]:
    """Those that start in lower case, where most that start with the same word have a capital.

    A model would learn them as a style, and keep to it for a whole caption once it had begun so.
    """
    careful = [each for each in captions if each.words and not each.text.islower()]
    starts = Counter(each.words[0] for each in captions if each.words)
    if 2 * len(careful) <= starts.total():
        return [*captions]
    speller = Speller(learn_spelling(careful, rules), rules)
    ((stop, _),) = Counter(each.gaps[-1] for each in careful).most_common(1)
    repaired = []
    for row, caption in zip(rows, captions, strict=True):
        first = "".join(caption.words[:1])
        if first.islower() and starts[first.capitalize()] > starts[first]:
            gaps = [*caption.gaps[:-1], caption.gaps[-1] or stop]
            if caption.text.islower():  # its nouns and names lack theirs too
                tokens = speller.split(Cut(caption.words, gaps))
                caption = cut(speller.join([each for each in tokens if not is_spelling(each)])[0])
            else:
                caption = Cut([first.capitalize(), *caption.words[1:]], gaps)
            notices.add("Repaired, capitals", row, caption.text)
        repaired.append(caption)
    return repaired
