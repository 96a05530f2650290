"""Find, among people's captions of other photos, those that are true of a photo.

Bags of words and SigLIP's pooled vectors are put in one space by a contrastive loss on the
described photos. Of a photo's nearest sentences, those are kept that name nothing unseen and
agree most with the rest (Devlin et al., 2015).
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from swincap.analysis.mentions import Mentions
from swincap.analysis.tagger import Tagger
from swincap.text.languages.english import English
from swincap.text.tokens import tokenize
from training.built_in.sets import Features, Sets

_WIDTH, _STEPS, _PAIRS, _LOGIT_SCALE = 256, 300, 1024, 20
_CANDIDATES, _LONGEST, _FEWEST_USES = 80, 13, 10
_PADDING = re.compile(r"\b(that (is|are)|there (is|are)|this is|shown|(picture|image) of)\b", re.I)
_SEEN = 0.35  # a tag's confidence
_GENDERS = (
    {*"man men boy boys guy male he his".split()},
    {*"woman women girl girls lady female she her".split()},
)


def _words(text: str) -> list[str]:
    return tokenize(text, "en", keep_numbers=False)


class Retriever:
    def __init__(self, sets: Sets, siglip: Features, tagger: Tagger) -> None:
        self._tagger, self._mentions = tagger, Mentions(tagger.names)
        lines = dict.fromkeys(
            tuple(_words(line)) for line in sets.sentences() if not _PADDING.search(line)
        )
        uses = Counter(word for words in lines for word in words)
        self._sentences = [  # a rare word is most often a slip of the keys
            " ".join(words)
            for words in lines
            if 6 <= len(words) <= _LONGEST and min(uses[word] for word in words) >= _FEWEST_USES
        ]
        self._bags = TfidfVectorizer(
            stop_words=sorted(English.function_words), min_df=3, sublinear_tf=True, dtype=np.float32
        )
        self._counts = self._bags.fit_transform(self._sentences)
        pairs = [(e.path, row.caption) for e in sets.described for row in e.rows]
        paths, texts = zip(*pairs, strict=True)
        pooled = siglip(paths)[:, 0]
        self._mean = pooled.mean(0)
        torch.manual_seed(0)
        self._images = nn.Linear(pooled.shape[1], _WIDTH, bias=False)
        self._texts = nn.EmbeddingBag(
            self._counts.shape[1], _WIDTH, mode="sum", include_last_offset=True
        )
        self._fit(pooled, self._bags.transform(texts))
        self._vectors = self._of_texts(self._counts).detach()

    @torch.no_grad()
    def __call__(
        self, pooled: Tensor, descriptions: Sequence[str], count: int
    ) -> Iterator[list[str]]:
        """Up to `count` sentences for each photo. A description may be empty."""
        known = self._bags.transform(descriptions)
        queries = self._of_images(pooled[:, 0]) + 0.5 * self._of_texts(known)
        nearest = torch.cat(
            [(part @ self._vectors.T).topk(_CANDIDATES)[1] for part in queries.split(256)]
        )
        for photo, (found, tags) in enumerate(
            zip(nearest.numpy(), self._tagger(pooled), strict=True)
        ):
            bags = self._counts[found]
            agreement = (
                np.ravel((bags @ bags.T).mean(1)) + 0.3 * (bags @ known[photo].T).toarray()[:, 0]
            )
            ranked = (
                self._sentences[index]
                for index in found[np.argsort(-agreement)][: _CANDIDATES // 2]
            )
            told, seen = _words(descriptions[photo]), set((tags > _SEEN).nonzero()[:, 0].tolist())
            seen |= set(self._mentions(told))
            yield [text for text in ranked if self._fits(text.split(), told, seen)][:count]

    def _fits(self, words: list[str], told: list[str], seen: set[int]) -> bool:
        unseen = any(self._tagger.names[tag].phrase for tag in self._mentions(words).keys() - seen)
        return not unseen and not any(told and g & {*words} and not g & {*told} for g in _GENDERS)

    def _fit(self, pooled: Tensor, bags: Any) -> None:
        nn.init.normal_(self._texts.weight, std=0.02)
        optimizer = torch.optim.AdamW(
            [self._images.weight, self._texts.weight], 5e-3, weight_decay=0.5
        )
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, _STEPS)
        for _ in range(_STEPS):
            rows = torch.randperm(len(pooled))[:_PAIRS]
            scores = (
                _LOGIT_SCALE * self._of_images(pooled[rows]) @ self._of_texts(bags[rows.numpy()]).T
            )
            optimizer.zero_grad()
            sum(
                cross_entropy(each, torch.arange(len(rows))) for each in (scores, scores.T)
            ).backward()  # type: ignore[union-attr]
            optimizer.step()
            schedule.step()

    def _of_images(self, pooled: Tensor) -> Tensor:
        return normalize(self._images(pooled - self._mean))

    def _of_texts(self, bags: Any) -> Tensor:
        return normalize(
            self._texts(*map(torch.from_numpy, (bags.indices, bags.indptr, bags.data)))
        )
