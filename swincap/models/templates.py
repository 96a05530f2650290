"""Template captions, for pictures that are not photos: "A screenshot.", "A drawing of a horse."."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from swincap.analysis.analyser import Analysis
from swincap.analysis.kinds import Kind, KindClassifier
from swincap.captions.sentences import Sentence
from swincap.captions.tags import AllowedTags
from swincap.model import Request
from swincap.models.quotations import with_quotation
from swincap.text.bans import Bans
from swincap.text.languages.language import Language
from swincap.text.tokens import compose

_SURE = 0.5  # the least confidence of a thing that a template names


class _Phrase(NamedTuple):
    text: str
    probability: float
    map: Tensor  # (cells,)


class Templates:
    """A template's {} is filled with the picture's surest thing.

    Those words have that tag's confidence and map. All the others have the kind's. Where the
    picture's text was read, a kind's last template, which is its barest, goes on to quote that.
    """

    def __init__(
        self,
        templates: Mapping[Kind, Sequence[str]],
        max_length: int,
        kinds: KindClassifier | None,
        tags: AllowedTags | None,
        language: Language,
        bans: Bans,
    ) -> None:
        self._templates, self._max_length = templates, max_length
        self._kinds, self._tags, self._language, self._bans = kinds, tags, language, bans

    def sentences(self, analysis: Analysis, request: Request) -> list[Sentence]:
        """The best first. There are none for a photo, or where bans or the length allow none."""
        kind, options = analysis.kind, request.options
        if not (self._kinds and kind and self._templates.get(kind)):
            return []
        whole = _whole(self._kinds, kind, analysis)
        thing, sentences = self._thing(analysis), []
        if quoting := self.quoting(self._templates[kind][-1], analysis, request):
            sentences.append(quoting)
        for template in self._templates[kind]:
            if "{}" in template and not thing:
                continue
            sentence = _fill(template, whole, thing)
            too_long = len(sentence.spans) > (options.max_length or self._max_length)
            if too_long or self._bans.forbid(sentence.text):
                continue
            if kind == "blank":  # there is nothing in it to be confident of
                sentence = sentence._replace(confidence=0.0)
            sentences.append(sentence)
        if not options.attention:
            sentences = [each._replace(maps=None) for each in sentences]
        return sentences[: options.num_captions]

    def quoting(self, template: str, analysis: Analysis, request: Request) -> Sentence | None:
        """The template, and then the picture's main text if it has any."""
        if not (self._kinds and (kind := analysis.kind) and request.text):
            return None
        if kind in ("drawing", "blank"):  # with text in it, it is most likely a banner or a meme
            template = self._language.graphic or template
        sentence = _fill(template, _whole(self._kinds, kind, analysis), None)
        if not request.options.attention:
            sentence = sentence._replace(maps=None)
        return with_quotation(sentence, request, self._language, self._bans)

    def _thing(self, analysis: Analysis) -> _Phrase | None:
        if not self._tags:
            return None
        tagger, (tag, confidence) = self._tags.tagger, self._tags.surest_thing(analysis)
        if confidence < _SURE:
            return None
        (where,) = tagger.locate(analysis.features, analysis.shares, [tag])
        return _Phrase(tagger.names[tag].phrase or "", confidence, where)


def _whole(kinds: KindClassifier, kind: Kind, analysis: Analysis) -> _Phrase:
    return _Phrase(kind, analysis.kind_probability, kinds.locate(analysis.features, kind))


def _fill(template: str, kind: _Phrase, thing: _Phrase | None) -> Sentence:
    parts = [
        thing if word == "{}" and thing else kind._replace(text=word) for word in template.split()
    ]
    words = [part._replace(text=word) for part in parts for word in part.text.split()]
    texts, probabilities, maps = zip(*words, strict=True)
    return Sentence(*compose(texts), probabilities, round(min(probabilities), 4), torch.stack(maps))
