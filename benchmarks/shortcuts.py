"""What captions lose when the encoder does less work, with a decoder trained for each shortcut."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import typer
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.intervals import ScoredCaptions, print_table
from benchmarks.trials import flickr8k, show_progress, trial_flags
from swincap.bundles.reading import read_bundle
from swincap.encoders.backbone import load_backbone
from swincap.encoders.encoder import TorchEncoder
from swincap.images import read_photo
from swincap.system.hardware import cache_folder
from training.distributed import Processes
from training.evaluation.captioning import Evaluator
from training.features.encoder_choice import choose_encoder
from training.recipe import build_recipe
from training.runs.context import RunContext
from training.runs.train import train


class Merged(nn.Module):
    """Runs a block's MLP on the mean of each pair of neighbours in the more alike half of pairs."""

    def __init__(self, mlp: nn.Module) -> None:
        super().__init__()
        self.mlp = mlp

    def forward(self, tokens: Tensor) -> Tensor:
        pairs = tokens.unflatten(1, (-1, 2))  # (B, pairs, 2, C)
        likeness = torch.cosine_similarity(pairs[:, :, 0], pairs[:, :, 1], dim=-1)
        alike = likeness > likeness.median(1, keepdim=True).values
        result = torch.empty_like(pairs)
        result[alike] = self.mlp(pairs[alike].mean(1, keepdim=True))
        result[~alike] = self.mlp(pairs[~alike])
        return result.flatten(1, 2)


def merge_tokens(swin: Any) -> None:
    for stage in swin.layers[:3]:
        for block in stage.blocks:
            block.mlp = Merged(block.mlp)


def drop_blocks(swin: Any) -> None:
    del swin.layers[2].blocks[2:4]


ROWS: dict[str, tuple[str, Callable[[Any], None]]] = {
    "whole": ("None", lambda swin: None),
    "merged": ("Merge a quarter of the tokens in the MLPs of stages 1 to 3", merge_tokens),
    "dropped": ("Drop the middle two blocks of stage 3", drop_blocks),
}


def main(
    data: Path, out: Path = Path("runs/shortcuts"), steps: int = 1000, photos: int = 2000
) -> None:
    """DATA holds flickr8k/. Each row trains on a sample of --photos. A finished row is kept."""
    show_progress()
    corpus, cpu, cache = flickr8k(data, photos), torch.device("cpu"), cache_folder()
    dev, rows, whole = corpus.part("dev"), [], None
    recipe = build_recipe(None, None, trial_flags("", steps, data) | {"encoder": "swin-t"})
    spec = choose_encoder(recipe)
    for name, (title, change) in ROWS.items():
        backbone = load_backbone(spec)
        change(backbone.model)
        encoder = TorchEncoder(backbone, cpu, f"{spec.fingerprint}-shortcut-{name}")
        with FlopCounterMode(display=False) as counter:
            encoder([read_photo(dev[0].path, spec.preprocessing.size).pixels])
        context = RunContext(Processes(cpu), cache, overwrite=True, frozen=encoder)
        train(corpus, recipe, out / name, context)
        evaluator = Evaluator(context.model_of(read_bundle(out / name)))
        sample = ScoredCaptions(evaluator.captions(dev), dev)
        rows.append(
            [title, f"{counter.get_total_flops() / 1e9:.1f}", *sample.cells("cider", whole)]
        )
        whole = whole or sample
    print_table(["Shortcut", "G operations", "CIDEr", "Change"], rows)


if __name__ == "__main__":
    typer.run(main)
