"""The one way to caption and score held-out photos: through the pipeline that serves them."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import torch
from PIL import Image
from torch import Tensor

from swincap.bundles.bundle import Bundle
from swincap.captions.options import Options
from swincap.encoders.protocol import Encoder
from swincap.features import pool
from swincap.images import read_photo
from swincap.pipeline import Pipeline
from swincap.search.backtracking import Hypothesis
from swincap.system.hardware import usable_cores
from swincap.system.threads import map_chunks
from swincap.writer import Writer
from training.data.corpus import Corpus, Example
from training.distributed import Processes
from training.evaluation.scoring import Scores, score
from training.features.cache import FeatureCache

Result = TypeVar("Result")

_log = logging.getLogger(__name__)


class Evaluator:
    """Under `torchrun`, give `processes`, and each takes a share of the photos."""

    def __init__(
        self,
        bundle: Bundle,
        encoder: Encoder,
        cache: Path | None,
        processes: Processes | None = None,
    ) -> None:
        """With no `cache`, as for an encoder in training, features are not kept."""
        self.pipeline = Pipeline(bundle, encoder)
        self._cache = cache and FeatureCache(encoder, self.pipeline.image_size, cache)
        self._processes = processes or Processes(encoder.device)

    def features(self, photos: Sequence[Path | Image.Image]) -> Tensor:
        encoder, size = self.pipeline.encoder, self.pipeline.image_size
        if self._cache:
            return self._cache.read(photos).to(encoder.device)
        return encoder([read_photo(photo, size).pixels for photo in photos])

    def pooled(self, photos: Iterable[Path | Image.Image]) -> Tensor:
        """(photos, 1, C), which stands for their features wherever the cells do not matter."""
        rows = map_chunks(
            lambda c: pool(self.features(c)).float().cpu(), photos, 16, usable_cores()
        )
        return torch.stack(list(rows))[:, None]

    def search(self, photos: Sequence[Path]) -> list[Hypothesis]:
        """By the model's own decoders, and never its base's."""
        return self._each(photos, lambda features: self._best(self.pipeline.writer, features))

    def captions(self, examples: Sequence[Example], beam_size: int | None = None) -> list[str]:
        def write(features: Tensor) -> list[str]:
            texts = {
                row: writer.text_of(best)
                for writer, rows in self.pipeline.by_writer(features).items()
                for row, best in zip(
                    rows, self._best(writer, features[rows], beam_size), strict=True
                )
            }
            return [texts[row] for row in range(len(features))]

        return self._each([example.path for example in examples], write)

    def score(self, examples: Sequence[Example], beam_size: int | None = None) -> Scores:
        captions = self.captions(examples, beam_size)
        return score_examples(captions, examples, self.pipeline.manifest.language)

    def score_splits(self, corpus: Corpus) -> tuple[dict[str, Scores], dict[str, str]]:
        """By split, and by `split/file` where several files give one. Then the test captions."""
        scores, written, language = {}, {}, self.pipeline.manifest.language
        for split in ("dev", "test"):
            examples = corpus.part(split)
            written = dict(
                zip((str(e.path) for e in examples), self.captions(examples), strict=True)
            )
            by_file = defaultdict(list)
            for example in examples:
                source = next(row.file for row in example.rows if not row.train_only)
                by_file[f"{split}/{source.name}"].append(example)
            # A folder of .txt files has a file for each photo.
            several = len(by_file) > 1 and all(len(each) > 1 for each in by_file.values())
            for name, part in ({split: examples} | (by_file if several else {})).items():
                if part:
                    warn_if_alone(name, part)
                    scores[name] = score_examples(
                        [written[str(e.path)] for e in part], part, language
                    )
        return scores, written

    def _best(
        self, writer: Writer, features: Tensor, beam_size: int | None = None
    ) -> list[Hypothesis]:
        options = Options(beam_size=beam_size, attention=False)
        found = writer.search(features, self.pipeline.tag(features), options)
        return [each.hypotheses[0] for each in found]

    def _each(self, photos: Sequence[Path], work: Callable[[Tensor], list[Result]]) -> list[Result]:
        rank, count, size = self._processes.rank, self._processes.count, self.pipeline.batch_size
        own = map_chunks(
            lambda c: work(self.features(c)), photos[rank::count], size, usable_cores()
        )
        shares = self._processes.gather(list(own))
        return [shares[index % count][index // count] for index in range(len(photos))]


def score_examples(captions: Sequence[str], examples: Sequence[Example], language: str) -> Scores:
    return score(captions, [example.references for example in examples], language)


def warn_if_alone(split: str, examples: Sequence[Example]) -> None:
    if len(examples) == 1:
        _log.warning("The %s split has one photo, so its CIDEr is 0 whatever the caption.", split)
