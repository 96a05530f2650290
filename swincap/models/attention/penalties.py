"""What a model's search is kept from writing. Shapes: B photos, T tags, V vocabulary."""

from collections.abc import Sequence

import torch
from torch import Tensor

from swincap.analysis.mentions import ALSO_ADJECTIVES
from swincap.analysis.tagger import Tagger
from swincap.bundles.bundle import Bundle
from swincap.search.rules import Rules
from swincap.text.languages import language_of
from swincap.text.spelling import is_word
from swincap.text.vocabulary import UNKNOWN, Vocabulary

SEEN = 0.6  # a tag of this confidence counts as seen


def search_rules(bundle: Bundle, banned: Sequence[Sequence[int]], device: torch.device) -> Rules:
    manifest, vocabulary = bundle.manifest, bundle.vocabulary
    if not bundle.spelling:  # it has no way to write the punctuation that it may have inherited
        banned = [*banned, *([token] for token in vocabulary.punctuation)]
    nouns = _nouns(bundle.tagger) if bundle.tagger and manifest.search.name_once else []
    language, known = language_of(manifest.language), set(vocabulary.words)
    if manifest.search.words_once:
        paired = {word for pair in nouns for word in pair}
        content = filter(is_word, sorted(known - language.function_words - paired))
        nouns = [*((word, word) for word in content), *nouns]
    gendered = map(vocabulary.encode, language.gendered)
    attributes = [
        [vocabulary.encode(word for word in forms if word in known) for forms in values]
        for values in language.attributes
    ]
    return Rules(
        len(vocabulary),
        device,
        banned=banned,
        dangling=vocabulary.encode(manifest.dangling_words),
        things=[vocabulary.encode(pair) for pair in nouns],
        gendered=[ids for ids in gendered if UNKNOWN not in ids],
        attributes=attributes,
        punctuation=vocabulary.punctuation,
        stops=vocabulary.stops,
    )


def _nouns(tagger: Tagger) -> list[tuple[str, str]]:
    """The last word of each thing's name, with its plural.

    A tag's logit bias lasts the whole sentence, which would give "a stove with a stove". A word
    that also starts a common name, as "baseball" does, is left out, since it may come twice.
    """
    names = tagger.names
    leading = {word for tag in tagger.probed.tolist() for word in names[tag].forms[0].split()[:-1]}
    plurals = {
        each.forms[0].split()[-1]: each.forms[-1].split()[-1]
        for each in sorted(names, key=lambda each: each.plural is not None)
        if each.phrase and each.forms[0].split()[-1] not in leading
    }
    return list(plurals.items())


class HallucinationPenalty:
    """Discourages naming a thing that the tagger does not see.

    Only a tag with a probe can say that its thing is absent, so only those tags' words are
    penalised. Any tag with such a word in its name speaks for it: a pool table allows "table".
    """

    def __init__(self, tagger: Tagger, vocabulary: Vocabulary, weight: float) -> None:
        names, self._vocabulary_size, self._weight = tagger.names, len(vocabulary), weight
        probed = [names[tag] for tag in tagger.probed.tolist() if names[tag].phrase]
        checked = {form for each in probed for form in each.forms + each.synonyms} - ALSO_ADJECTIVES
        checked &= set(vocabulary.words)
        pairs = {
            (tag, *vocabulary.encode([word]))
            for tag, each in enumerate(names)
            for form in each.forms + each.synonyms
            for word in checked.intersection(form.split())
        }
        device = tagger.weight.device
        self._tags, self._words = torch.tensor(sorted(pairs), device=device).long().view(-1, 2).T

    def __call__(self, confidences: Tensor) -> Tensor:
        """From (B, T) to (B, V): by how far, in log-odds, each word's thing is from being seen."""
        gaps = (torch.tensor(SEEN).logit() - confidences[:, self._tags].logit(1e-4)).relu()
        blank, words = gaps.new_zeros(len(gaps), self._vocabulary_size), self._words.expand_as(gaps)
        return self._weight * blank.scatter_reduce(1, words, gaps, "amin", include_self=False)
