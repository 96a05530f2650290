"""SmolVLM as a model: it writes a batch's captions together, one token at a time."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from PIL import Image

from swincap.analysis.analyser import Analyser, Analysis
from swincap.analysis.kinds import KINDS
from swincap.bundles.vlm import VlmBundle
from swincap.captions.answer import Caption, Tag
from swincap.captions.options import Options
from swincap.captions.sentences import Sentence, answer_from
from swincap.captions.tags import AllowedTags
from swincap.encoders.encoder import encoding_cost
from swincap.encoders.weights import load_weights, locate
from swincap.errors import InvalidOptionError
from swincap.images import Photo, decode
from swincap.model import Request
from swincap.models.host import Host
from swincap.models.quotations import read_text, reading_cost, with_quotation
from swincap.models.templates import Templates
from swincap.models.vlm.drafts import OneSentence, Reply
from swincap.models.vlm.language_model import LanguageModel, Prompt
from swincap.models.vlm.onnx_llama import OnnxLlama
from swincap.models.vlm.tokenizer import ChatTokenizer
from swincap.runtime.exports import open_export, run_exporter
from swincap.specs import MAX_LENGTH, PIXEL_SHUFFLE
from swincap.text.bans import Bans
from swincap.text.languages.english import English
from swincap.text.tokens import word_spans

MAX_PROMPT_TOKENS = 2000  # a prompt of 2,000 characters has more only in some other scripts
_EXPORT_VERSION = 1  # raise when llama_graph would write another graph
_POSITIONS_A_BATCH = 3200  # each takes 80 KB of cached keys and values
_COST_OF_REUSE = 2.0  # in log-probability, for each earlier sentence that has the token
# In passes through Swin-T: to read one token, and a share of a batch's step to write one.
_READING, _WRITING = 0.06, 0.3
_USUAL_CAPTION = 20  # tokens
_SORT_OF_GRAPHIC = re.compile(
    r"An? ((?!of |with |in |on |for )[\w,-]+ ){0,4}?(advertisement|banner|bill|cartoon|chart|"
    r"comic( strip)?|cover|diagram|flyer|form|graph|invoice|letter|logo|map|meme|menu|poster|"
    r"receipt|report|sign)\b(?![-'])"
)


class VisionLanguageModel:
    def __init__(self, bundle: VlmBundle, host: Host) -> None:
        self._manifest = manifest = bundle.manifest
        self.summary, self._size = bundle.summary, manifest.encoder.preprocessing.size
        self._tokenizer = tokenizer = ChatTokenizer(bundle.tokenizer_file())
        self.encoder = host.encoder(bundle.encoder)
        self.language_model = _open_language_model(bundle, tokenizer, host)
        self.encoder_batch_size = 16 if host.device.type == "cuda" else 1
        self.batch_size = 16
        self._bans = bans = Bans(host.banned_words, manifest.language)
        self._first_words = [tokenizer.encode(f" {word}")[0] for word in manifest.first_words]
        self._analyse = Analyser(host.device, kinds=bundle.kinds)
        self._templates = Templates(
            manifest.plain_captions, manifest.max_length, bundle.kinds, None, English(), bans
        )
        self._tagger = _SideTagger(bundle, host, bans) if bundle.tagger else None

    def cost(self, options: Options) -> float:
        prompt = len(self._after_picture(options))
        if prompt > MAX_PROMPT_TOKENS:
            raise InvalidOptionError(
                f"The prompt makes {prompt} of the model's tokens, and the limit is "
                f"{MAX_PROMPT_TOKENS}. Shorten it, or write it in English."
            )
        written = self._max_length(options) if options.prompt else _USUAL_CAPTION
        sentence = _READING * (self._manifest.cells + prompt) + _WRITING * written
        writing = options.num_captions * sentence
        return encoding_cost(self.encoder, self._size) + writing + reading_cost(options)

    def prepare(self, picture: Image.Image, options: Options) -> Photo:
        return decode(picture, self._size, reduced_scale=True, keep_picture=options.text)

    def encode(self, batch: Sequence[Request], *, alone: bool = False) -> None:
        for start in range(0, len(batch), self.encoder_batch_size):
            some = batch[start : start + self.encoder_batch_size]
            features = self.encoder([each.photo.pixels for each in some], alone=alone)
            for request, grid in zip(some, features, strict=True):
                request.features = grid
                read_text(request)

    @torch.inference_mode()
    def caption(self, batch: Sequence[Request]) -> Iterator[tuple[int, Caption]]:
        """Each alternative takes a round of its own, which shuns the words used so far."""
        analyses = [self._analyse(mean_patches(each.features)) for each in batch]
        written: dict[int, list[Reply]] = {}
        for place, (request, analysis) in enumerate(zip(batch, analyses, strict=True)):
            options = request.options
            if not options.prompt and (filled := self._templates.sentences(analysis, request)):
                yield place, self._answer(request, analysis, filled)
            else:
                written[place] = []
        while written := {k: v for k, v in written.items() if not batch[k].is_cancelled()}:
            for place, earlier in written.items():
                earlier.append(self._draft(batch[place], earlier))
            for place in self._write(batch, written):
                if len(written[place]) == batch[place].options.num_captions:
                    sentences = self._sentences(batch[place], analyses[place], written.pop(place))
                    yield place, self._answer(batch[place], analyses[place], sentences)

    @torch.inference_mode()
    def warm_up(self) -> None:
        options = Options(prompt=self._manifest.prompt, max_length=12, tags=1)
        request = Request(self.prepare(Image.new("RGB", (1, 1)), options), options)
        self.encode([request])
        list(self.caption([request]))
        analysis = self._analyse(mean_patches(request.features))
        for kind in KINDS:
            self._templates.sentences(replace(analysis, kind=kind), request)

    def _write(self, batch: Sequence[Request], written: dict[int, list[Reply]]) -> Iterator[int]:
        """Finish the newest draft of each request, and yield its place when it is finished."""
        prompts = {
            place: Prompt(batch[place].features, self._after_picture(batch[place].options))
            for place in written
        }
        longest = max(len(f) + len(t) + written[k][-1].room for k, (f, t) in prompts.items())
        size, waiting = max(1, _POSITIONS_A_BATCH // longest), list(written)
        for places in (waiting[start : start + size] for start in range(0, len(waiting), size)):
            drafts = {place: written[place][-1] for place in places}
            room = max(draft.room for draft in drafts.values())
            sequences = self.language_model.start([prompts[place] for place in places], room)
            while places:
                rows = []
                for row, place in enumerate(places):
                    request, draft = batch[place], drafts[place]
                    if request.is_cancelled():
                        continue
                    if not draft.extend(sequences.logits[row]):
                        yield place
                        continue
                    rows.append(row)
                    if request.options.prompt and len(written[place]) == 1 and draft.text:
                        request.on_text(draft.text)
                if places := [places[row] for row in rows]:
                    maps = sequences.advance(rows, [drafts[place].tokens[-1] for place in places])
                    for place, heads in zip(places, maps, strict=True):
                        drafts[place].maps.append(heads.mean(0))

    def _draft(self, request: Request, earlier: Sequence[Reply]) -> Reply:
        used = Counter(token for draft in earlier for token in set(draft.tokens))
        penalties = {
            token: _COST_OF_REUSE * count
            for token, count in used.items()
            if self._tokenizer.piece(token).strip().lower() not in English.function_words
        }
        options = request.options
        rules = self._tokenizer, self._bans, self._max_length(options), penalties
        if not options.prompt:
            return OneSentence(*rules, self._first_words)
        return Reply(*rules, None if request.text is None else [e.text for e in request.text])

    def _sentences(
        self, request: Request, analysis: Analysis, drafts: Sequence[Reply]
    ) -> list[Sentence]:
        """All different, and the first with its maps if they are asked for."""
        first, *others = drafts
        best = first.sentence(with_maps=request.options.attention)
        if isinstance(first, OneSentence) and request.text:
            best = self._quoting(best, request, analysis, first.meant_to_quote) or best
        sentences = [best, *(each.sentence(with_maps=False) for each in others)]
        texts = [each.text for each in sentences]
        return [each for place, each in enumerate(sentences) if each.text not in texts[:place]]

    def _quoting(
        self, sentence: Sentence, request: Request, analysis: Analysis, meant_to_quote: bool
    ) -> Sentence | None:
        """A photo's caption quotes its text only if the model was about to.

        Of other pictures with text, the model is often wrong past the first words, which say what
        sort of thing it is. So those words lead to the quotation, or else the kind does.
        """
        if analysis.kind in ("photo", None):
            return (
                with_quotation(sentence, request, English(), self._bans) if meant_to_quote else None
            )
        sort = _SORT_OF_GRAPHIC.match(sentence.text)
        if not sort or analysis.kind == "screenshot":
            return self._templates.quoting(f"a {analysis.kind}", analysis, request)
        count = len(word_spans(sort[0]))
        maps = None if sentence.maps is None else sentence.maps[:count]
        start = Sentence(
            sort[0],
            sentence.spans[:count],
            sentence.probabilities[:count],
            sentence.confidence,
            maps,
        )
        return with_quotation(start, request, English(), self._bans)

    def _after_picture(self, options: Options) -> list[int]:
        return self._tokenizer.after_picture(options.prompt or self._manifest.prompt)

    def _max_length(self, options: Options) -> int:
        return options.max_length or (MAX_LENGTH if options.prompt else self._manifest.max_length)

    def _answer(self, request: Request, analysis: Analysis, sentences: list[Sentence]) -> Caption:
        tags = None
        if request.options.tags:
            tags = self._tagger(request, analysis) if self._tagger else []
        return answer_from(
            sentences,
            request.photo,
            self.summary.info,
            low_confidence_below=self._manifest.low_confidence_below,
            kind=analysis.kind,
            tags=tags,
            text=request.text,
        )


class _SideTagger:
    """A tagger on a small encoder of its own, which runs only when tags are asked for."""

    def __init__(self, bundle: VlmBundle, host: Host, bans: Bans) -> None:
        spec, self._analyse = bundle.tagger_encoder, Analyser(host.device, bundle.tagger)
        assert spec and self._analyse.tagger
        self._encoder, self._size = host.encoder(spec), spec.preprocessing.size
        self._tags = AllowedTags(self._analyse.tagger, bans)

    def __call__(self, request: Request, analysis: Analysis) -> list[Tag]:
        smaller = decode(Image.fromarray(request.photo.pixels), self._size)
        own = self._analyse(self._encoder([smaller.pixels])[0])
        return self._tags.surest(request.photo, replace(own, kind=analysis.kind), request.options)


def mean_patches(features: torch.Tensor) -> torch.Tensor:
    """Each cell as the mean of its patches, which is what the classifier of kinds reads."""
    return torch.unflatten(features, -1, (PIXEL_SHUFFLE**2, -1)).mean(-2)


def _open_language_model(bundle: VlmBundle, tokenizer: ChatTokenizer, host: Host) -> LanguageModel:
    manifest, spec = bundle.manifest, bundle.manifest.language_model
    shared = spec, tokenizer.opening, manifest.map_heads
    if host.device.type == "cuda" or host.reference:
        from swincap.models.vlm.torch_llama import TorchLlama

        return TorchLlama(load_weights(locate(bundle.encoder)), *shared, host.device)
    settings = spec.model_dump_json()
    name = hashlib.sha256(f"{bundle.encoder.sha256} {settings}".encode()).hexdigest()[:16]
    return open_export(
        host.cache.absolute() / "language-models" / f"{name}-onnx{_EXPORT_VERSION}.onnx",
        lambda target: run_exporter(
            "swincap.models.vlm.llama_graph",
            f"the language model of {bundle.folder.name}",
            *(str(locate(bundle.encoder)), settings, str(target)),
        ),
        lambda graph: OnnxLlama(graph, *shared, manifest.feature_size),
    )
