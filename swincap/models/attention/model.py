"""A bundle made ready on a device: it routes each photo to a generator or to a template."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from PIL import Image

from swincap.analysis.analyser import Analyser, Analysis
from swincap.analysis.domain import Domain
from swincap.analysis.kinds import KINDS
from swincap.bundles.bundle import Bundle
from swincap.captions.answer import Caption
from swincap.captions.options import Options
from swincap.captions.sentences import Sentence, answer_from
from swincap.captions.tags import AllowedTags
from swincap.encoders.encoder import Encoder, encoding_cost
from swincap.errors import InvalidOptionError
from swincap.images import Photo, decode
from swincap.model import Request
from swincap.models.attention.generator import Generator
from swincap.models.quotations import read_text, reading_cost
from swincap.models.templates import Templates
from swincap.text.bans import Bans
from swincap.text.languages import language_of

_CPU_SEARCH_BATCH = 16  # a larger one is no faster for each photo, and answers later
_BEAMS_AN_ENCODING = 12  # searching with this many beams costs about what a pass of Swin-T does
_GPU = threading.Lock()  # one thread uses it at a time, while the others read their photos


class _Route(NamedTuple):
    """The model itself, or one that it was adapted from."""

    domain: Domain | None
    generator: Generator
    templates: Templates
    low_confidence_below: float


class AttentionModel:
    """An adapted model captions the photos in its domain, and leaves the rest to its base."""

    def __init__(
        self, bundle: Bundle, encoder: Encoder, banned_words: str | Iterable[str] = ()
    ) -> None:
        manifest, bans = bundle.manifest, Bans(banned_words, bundle.manifest.language)
        self.summary, self.encoder = bundle.summary, encoder
        self.encoder_batch_size = encoder.batch_size
        self.batch_size = max(encoder.batch_size, _CPU_SEARCH_BATCH)
        self._size = manifest.encoder.preprocessing.size
        domains = [each.domain for each in bundle.lineage if each.domain]
        self._analyse = Analyser(encoder.device, bundle.tagger, bundle.kinds, domains)
        tagger = self._analyse.tagger
        self._tags = AllowedTags(tagger, bans) if tagger and manifest.serves_tags else None
        self._routes = [
            _Route(
                each.domain,
                Generator(each, encoder, tagger, bans),
                Templates(
                    each.manifest.plain_captions,
                    each.manifest.search.max_length,
                    bundle.kinds,
                    self._tags,
                    language_of(manifest.language),
                    bans,
                ),
                each.manifest.low_confidence_below,
            )
            for each in bundle.lineage
        ]

    def cost(self, options: Options) -> float:
        if options.prompt:
            raise InvalidOptionError(
                f"The model {self.summary.info.name} takes no prompt. Leave it out, or use "
                "en-detailed."
            )
        beams = self._routes[0].generator.beam_size(options) * options.num_captions
        searching = beams / _BEAMS_AN_ENCODING
        return encoding_cost(self.encoder, self._size) + searching + reading_cost(options)

    def prepare(self, picture: Image.Image, options: Options) -> Photo:
        return decode(picture, self._size, reduced_scale=True, keep_picture=options.text)

    def encode(self, batch: Sequence[Request], *, alone: bool = False) -> None:
        with self._device():
            features = self.encoder([each.photo.pixels for each in batch], alone=alone)
        for request, grid in zip(batch, features, strict=True):
            request.features = grid
            read_text(request)

    def caption(self, batch: Sequence[Request]) -> Iterator[tuple[int, Caption]]:
        groups: defaultdict[tuple[int, Options], dict[int, Analysis]] = defaultdict(dict)
        with self._device():
            for place, request in enumerate(batch):
                analysis = self._analyse(request.features)
                groups[self._route_for(analysis), request.options][place] = analysis
        for (index, _), analyses in groups.items():
            with self._device():
                requests = [batch[place] for place in analyses]
                answers = self._answers(self._routes[index], requests, [*analyses.values()])
            yield from zip(analyses, answers, strict=True)

    @torch.inference_mode()
    def warm_up(self) -> None:
        options = Options(tags=1)
        request = Request(self.prepare(Image.new("RGB", (1, 1)), options), options)
        self.encode([request])
        with self._device():
            blank = self._analyse(request.features)
            # Sure of every tag, and of each kind in turn, so that every template is filled.
            analyses = [replace(blank, tags=torch.ones_like(blank.tags), kind=k) for k in KINDS]
            for route in self._routes:
                route.generator.sentences([blank], options)
                for analysis in analyses:
                    route.templates.sentences(analysis, request)
            if self._tags:
                self._tags.surest(request.photo, analyses[0], options)

    def _route_for(self, analysis: Analysis) -> int:
        """The newest model whose domain holds the photo, or else the first that there was."""
        holding = (i for i, route in enumerate(self._routes) if route.domain in analysis.domains)
        return next(holding, len(self._routes) - 1)

    @torch.inference_mode()
    def _answers(
        self, route: _Route, requests: list[Request], analyses: list[Analysis]
    ) -> list[Caption]:
        """The requests all have the same options."""
        filled = [*map(route.templates.sentences, analyses, requests)]
        rest = [each for each, sentences in zip(analyses, filled, strict=True) if not sentences]
        written = iter(route.generator.sentences(rest, requests[0].options) if rest else ())
        return [
            self._answer(route, request, analysis, sentences or next(written))
            for request, analysis, sentences in zip(requests, analyses, filled, strict=True)
        ]

    def _answer(
        self, route: _Route, request: Request, analysis: Analysis, sentences: list[Sentence]
    ) -> Caption:
        photo, options, tags = request.photo, request.options, None
        if options.tags:
            tags = self._tags.surest(photo, analysis, options) if self._tags else []
        return answer_from(
            sentences,
            photo,
            self.summary.info,
            low_confidence_below=route.low_confidence_below,
            kind=analysis.kind,
            tags=tags,
            text=request.text,
        )

    def _device(self) -> contextlib.AbstractContextManager[object]:
        return _GPU if self.encoder.device.type == "cuda" else contextlib.nullcontext()
