"""Caption held-out photos and score them, by the very calls that serve a model."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import torch

from swincap.captions.options import Options
from swincap.errors import ImageError
from swincap.model import Model, caption_all
from training.data.corpus import Corpus, Example
from training.distributed import Processes
from training.evaluation.scoring import Scores, score

_log = logging.getLogger(__name__)


class Evaluator:
    """Under `torchrun`, give `processes`, and each takes a share of the photos."""

    def __init__(self, model: Model, processes: Processes | None = None) -> None:
        self.model, self._language = model, model.summary.head.language
        self._processes = processes or Processes(torch.device("cpu"))

    def captions(self, examples: Sequence[Example], beam_size: int | None = None) -> list[str]:
        rank, count = self._processes.rank, self._processes.count
        paths, own = [each.path for each in examples[rank::count]], []
        options = Options(beam_size=beam_size, attention=False)
        results = caption_all(self.model, paths, options, len(paths))
        for path, result in zip(paths, results, strict=True):
            if isinstance(result, ImageError):
                raise type(result)(f"{path}: {result}")
            own.append(result.caption)
        shares = self._processes.gather(own)
        return [shares[index % count][index // count] for index in range(len(examples))]

    def score(self, examples: Sequence[Example], beam_size: int | None = None) -> Scores:
        return score_examples(self.captions(examples, beam_size), examples, self._language)

    def score_splits(self, corpus: Corpus) -> tuple[dict[str, Scores], dict[str, str]]:
        """By split, and by `split/file` where several files give one. Then the test captions."""
        scores, written, language = {}, {}, self._language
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


def score_examples(captions: Sequence[str], examples: Sequence[Example], language: str) -> Scores:
    return score(captions, [example.references for example in examples], language)


def warn_if_alone(split: str, examples: Sequence[Example]) -> None:
    if len(examples) == 1:
        _log.warning("The %s split has one photo, so its CIDEr is 0 whatever the caption.", split)
