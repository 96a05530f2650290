"""What the built-in models are made from. Each part is made when it is first needed."""

import functools
from collections.abc import Mapping
from pathlib import Path

from swincap.analysis.tagger import Tagger
from swincap.bundles.writing import in_half_precision
from training.built_in.cell_probes import with_cell_probes
from training.built_in.corpus import chosen, without_held_out
from training.built_in.features import Features
from training.built_in.photos import Boxes, coco_boxes
from training.built_in.sets import Photo, listed_photos
from training.built_in.settings import Declared
from training.built_in.stages import Tensors, key_of, stage
from training.built_in.tag_labels import TagLabels, tag_labels
from training.built_in.tag_list import entries, tag_names
from training.built_in.taggers import fit_siglip_tagger, fit_swin_tagger
from training.runs.context import RunContext

SWIN, SIGLIP = "swin-t", "siglip"


class Materials:
    def __init__(self, data: Path, runs: Path, declared: Declared, context: RunContext) -> None:
        self.data, self.runs, self.declared, self.context = data, runs, declared, context
        self.features = functools.cache(lambda encoder: Features(encoder, context, runs))

    def photos(self, split: str, most: Mapping[str, int] | None = None) -> list[Photo]:
        return chosen(self._usable, split, most or {})

    def tagger(self, encoder: str) -> Tagger:
        return {SIGLIP: lambda: self._siglip_tagger, SWIN: lambda: self._swin_tagger}[encoder]()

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
        """The rows of photos with keywords or boxes. SigLIP's tagger learns from those alone."""
        return [row for row, e in enumerate(self.photos("train")) if e.keywords or e.has_boxes]

    @functools.cached_property
    def _siglip_tagger(self) -> Tagger:
        labels, siglip = self._labels.of(self._best_labelled), self.features(SIGLIP)

        def work() -> Tensors:
            tagger = fit_siglip_tagger(labels, siglip, self.context.cache)
            return _as_stored(with_cell_probes(tagger, self._boxes, siglip))

        key = key_of(labels.key, siglip.key(labels.paths), [*self._boxes.values()])
        return Tagger(labels.names, stage(self.runs, "tagger-siglip", key, work))

    @functools.cached_property
    def _swin_tagger(self) -> Tagger:
        labels, rows, swin = self._labels, self._best_labelled, self.features(SWIN)
        teacher = self._siglip_tagger

        def work() -> Tensors:
            taught = self.features(SIGLIP).pooled([labels.paths[row] for row in rows])
            tagger = fit_swin_tagger(labels, swin, teacher, taught, rows)
            return _as_stored(with_cell_probes(tagger, self._boxes, swin))

        key = key_of(labels.key, swin.key(labels.paths), in_half_precision(teacher.tensors()))
        return Tagger(labels.names, stage(self.runs, "tagger-swin", key, work))


def _as_stored(tagger: Tagger) -> Tensors:
    return {k: v.half() if v.is_floating_point() else v for k, v in tagger.tensors().items()}
