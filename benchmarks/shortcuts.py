"""What `en` loses when its encoder does less work, on Flickr8k's dev split, with no retraining."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import typer
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.intervals import Sample, print_table
from swincap.backbone import load_backbone
from swincap.bundle import read_bundle
from swincap.encoders import TorchEncoder
from swincap.images import read_photo
from swincap.model import Model
from swincap.result import Options
from swincap.store import BUILT_IN
from training.corpus import gather
from training.readers import ColumnNames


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


ROWS: dict[str, Callable[[Any], None]] = {
    "None": lambda swin: None,
    "Merge a quarter of the tokens in the MLPs of stages 1 to 3": merge_tokens,
    "Drop the middle two blocks of stage 3": drop_blocks,
}


def main(data: Path, photos: int = 200) -> None:
    """DATA holds flickr8k/."""
    dev = gather([data / "flickr8k/Flickr8k.token.txt"], [], ColumnNames()).part("dev")[:photos]
    bundle, rows, whole = read_bundle(BUILT_IN / "en"), [], None
    for title, change in ROWS.items():
        backbone = load_backbone(bundle.encoder)
        change(backbone.model)
        model = Model(bundle, TorchEncoder(backbone, torch.device("cpu"), title))
        with FlopCounterMode(display=False) as counter:
            model.encoder([read_photo(dev[0].path, model.image_size).pixels])
        written = model.stream([each.path for each in dev], Options(attention=False))
        sample = Sample([getattr(each, "caption", "") for each in written], dev)
        rows.append(
            [title, f"{counter.get_total_flops() / 1e9:.1f}", *sample.cells("cider", whole)]
        )
        whole = whole or sample
    print_table(["Shortcut", "G operations", "CIDEr", "Change"], rows)


if __name__ == "__main__":
    typer.run(main)
