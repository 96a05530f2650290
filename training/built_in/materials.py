"""What the built-in models are made from. Each part is made when it is first needed."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor

from swincap.analysis.tagger import Tagger
from swincap.bundles.writing import in_half_precision
from training.built_in.cell_probes import with_cell_probes
from training.built_in.corpus import chosen, without_held_out
from training.built_in.features import SIGLIP, SWIN, Features
from training.built_in.photos import Boxes, coco_boxes
from training.built_in.probes import Probing
from training.built_in.sets import Photo, listed_photos
from training.built_in.settings import Declared
from training.built_in.stages import Tensors, key_of, stage
from training.built_in.tag_labels import TagLabels, tag_labels
from training.built_in.tag_list import entries, tag_names
from training.built_in.taggers import siglip_probing, swin_probing
from training.runs.context import RunContext

_PHOTOS_AT_A_TIME = 1024


class Materials:
    def __init__(self, data: Path, runs: Path, declared: Declared, context: RunContext) -> None:
        self.data, self.runs, self.declared, self.context = data, runs, declared, context
        self.features = functools.cache(lambda encoder: Features(encoder, context, runs))
        self._fitted = functools.cache(self._fit)

    def photos(self, split: str, most: Mapping[str, int] | None = None) -> list[Photo]:
        return chosen(self._usable, split, most or {})

    def tagger(self, encoder: str) -> Tagger:
        return self._fitted(encoder)[0]

    def tags(self, encoder: str, paths: Sequence[Path]) -> dict[Path, Tensor]:
        """Each photo's confidences, as they would be if the tagger had not learned from it."""
        tagger, cross_fitted = self._fitted(encoder)
        if new := [path for path in paths if path not in cross_fitted]:
            pooled = self.features(encoder).pooled(new).split(_PHOTOS_AT_A_TIME)
            rows = (row for some in pooled for row in tagger(some).half())
            return cross_fitted | dict(zip(new, rows, strict=True))
        return cross_fitted

    @functools.cached_property
    def _usable(self) -> list[Photo]:
        listed = [e for e in listed_photos(self.data, self.declared) if e.captions or e.keywords]
        return without_held_out(listed, self.data, self.features(SWIN))

    @functools.cached_property
    def _boxes(self) -> dict[Path, Boxes]:
        boxes = coco_boxes(self.data)
        return {e.path: boxes[int(e.path.stem)] for e in self.photos("train") if e.has_boxes}

    @functools.cached_property
    def _labels(self) -> TagLabels:
        train, listed = self.photos("train"), entries(self.declared.folder)
        sentences = [row.caption for each in train for row in each.captions.get("en", [])]
        return tag_labels(train, listed, tag_names(listed, sentences), self._boxes)

    @functools.cached_property
    def _best_labelled(self) -> list[int]:
        """The rows that SigLIP's tagger learns from."""
        return [row for row, e in enumerate(self.photos("train")) if e.is_best_labelled]

    def _fit(self, encoder: str) -> tuple[Tagger, dict[Path, Tensor]]:
        """A tagger, and the cross-fitted tags of the photos that it learned from."""
        features, rows = self.features(encoder), self._best_labelled
        teacher = self.tagger(SIGLIP) if encoder == SWIN else None
        labels = self._labels if teacher else self._labels.of(rows)

        def probing() -> Probing:
            if not teacher:
                return siglip_probing(labels, features, self.context.cache)
            taught = self.features(SIGLIP).pooled([labels.paths[row] for row in rows])
            return swin_probing(labels, features, teacher, taught, rows)

        def work() -> Tensors:
            tagger = with_cell_probes((probes := probing()).fitted(), self._boxes, features)
            return _as_stored(tagger) | {"cross_fitted": probes.cross_fitted()}

        taught_by = teacher and in_half_precision(teacher.tensors())
        key = key_of(labels.key, features.key(labels.paths), [*self._boxes.values()], taught_by)
        tensors = stage(self.runs, f"tagger-{encoder}", key, work)
        tags = dict(zip(labels.paths, tensors.pop("cross_fitted"), strict=True))
        return Tagger(labels.names, tensors), tags


def _as_stored(tagger: Tagger) -> Tensors:
    return {k: v.half() if v.is_floating_point() else v for k, v in tagger.tensors().items()}
