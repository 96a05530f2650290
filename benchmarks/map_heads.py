"""Choose the attention heads whose mean is en-detailed's map, on COCO's dev photos."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch
import typer
from torch import Tensor

from benchmarks.intervals import print_table
from benchmarks.truthfulness import Objects, peaks_in
from swincap.bundles.store import find_model
from swincap.bundles.vlm import read_vlm_bundle
from swincap.captions.options import Options
from swincap.captions.sentences import grids_of
from swincap.model import Request, prepare
from swincap.models.host import Host
from swincap.models.vlm.drafts import OneSentence
from swincap.models.vlm.language_model import Prompt
from swincap.models.vlm.model import VisionLanguageModel
from swincap.models.vlm.tokenizer import ChatTokenizer
from swincap.system.hardware import cache_folder
from swincap.text.bans import Bans
from training.built_in.photos import Box, coco_boxes
from training.built_in.sets import coco_originals

Named = tuple[Tensor, list[Box]]  # every head's map of a word, and where its object is


def named_objects(data: Path, count: int) -> Iterator[Named]:
    bundle = read_vlm_bundle(find_model("en-detailed"))
    manifest, spec = bundle.manifest, bundle.manifest.language_model
    heads = [*itertools.product(range(spec.layers), range(spec.heads))]
    bundle = replace(bundle, manifest=manifest.model_copy(update={"map_heads": heads}))
    model = VisionLanguageModel(bundle, Host(torch.device("cpu"), cache_folder()))
    tokenizer, boxes = ChatTokenizer(bundle.tokenizer_file()), coco_boxes(data)
    objects = Objects(sorted({name for each in boxes.values() for name in each}))
    first_words = [tokenizer.encode(f" {word}")[0] for word in manifest.first_words]
    for example in coco_originals(data, "dev")[:count]:
        model.encode([request := Request(prepare(model, example.path, Options()), Options())])
        draft = OneSentence(tokenizer, Bans((), "en"), manifest.max_length, {}, first_words)
        prompt = Prompt(request.features, tokenizer.after_picture(manifest.prompt))
        batch = model.language_model.start([prompt], draft.room)
        while draft.extend(batch.logits[0]):
            draft.maps.append(batch.advance([0], draft.tokens[-1:])[0])
        sentence = draft.sentence(with_maps=True)
        assert sentence.maps is not None
        for place, own in objects(sentence.text, boxes[int(example.path.stem)]):
            if own:
                yield sentence.maps[place], own


def hits(named: Sequence[Named], heads: Sequence[int]) -> float:
    peaks = (peaks_in(grids_of(maps[heads].mean(0))[0], own) for maps, own in named)
    return sum(peaks) / len(named)


def main(data: Path, photos: int = 300, heads_a_layer: int = 15) -> None:
    """Heads are ranked on one half of the objects. Each row is scored on the other half."""
    named = list(named_objects(data, photos))
    one, other, every = named[::2], named[1::2], range(len(named[0][0]))
    ranked, best = (sorted(every, key=lambda h: -hits(part, [h])) for part in (one, named))
    counts = 1, 3, 5, 8, 12, 20, len(ranked)
    print_table(
        ["Heads", "Peak in the box"], [[str(n), f"{hits(other, ranked[:n]):.1%}"] for n in counts]
    )
    print(f"The best on all {len(named)} objects:", [divmod(h, heads_a_layer) for h in best[:20]])


if __name__ == "__main__":
    typer.run(main)
