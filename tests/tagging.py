"""Taggers and classifiers of kinds: with weights set by hand, or fitted to the scenes."""

from dataclasses import replace

import numpy as np
import torch
from PIL import Image

from swincap.analysis.kinds import KINDS, KindClassifier
from swincap.analysis.tagger import Tagger, TagName
from swincap.bundles.reading import read_bundle
from swincap.bundles.writing import write_bundle
from swincap.captioner import load_model
from swincap.images import read_photo
from tests.scenes import scene

# The green scenes stand for drawings.
NAMES = [
    TagName(name="cherry tomato", plural="cherry tomatoes", phrase="a cherry tomato"),
    TagName(name="avocado", phrase="an avocado"),
    TagName(name="ocean"),
]
TEMPLATES = {"drawing": ["a drawing of {}", "a drawing"], "blank": ["a blank picture"]}
BLANK = Image.new("RGB", (96, 64), "white")


def tagger_of(names, weight, **tensors):
    """One class for each tag, whose share of the softmax is its confidence."""
    count, width = weight.shape
    usual = {
        "weight": weight,
        "bias": torch.zeros(count),
        "sizes": torch.tensor([count]),
        "tag_of": torch.arange(count),
        "slope": torch.ones(len(names)),
        "intercept": torch.zeros(len(names)),
        "probes": torch.zeros(0, width),
        "probed": torch.zeros(0, dtype=torch.long),
        "locator": torch.empty(0),
    }
    return Tagger(names, usual | tensors)


def write_tagged(tiny, folder):
    """`tiny`, with tags and kinds."""
    pictures = [
        [scene(colour, side) for side in ("left", "right")] for colour in ("red", "green", "blue")
    ]
    pictures += [[BLANK], [Image.fromarray(np.full((64, 96, 3), 128, np.uint8))]]
    encoder = load_model(tiny).encoder
    *means, ground = (
        encoder([read_photo(p, 64).pixels for p in each]).mean((0, 1)) for each in pictures
    )
    weight = torch.linalg.pinv(torch.stack(means) - ground).T  # 1 for its own class, and else 0
    weight, bias = weight.half().float(), -weight.half().float() @ ground
    kinds = torch.zeros(len(KINDS), 4)
    kinds[0, [0, 2]] = kinds[KINDS.index("drawing"), 1] = kinds[KINDS.index("blank"), 3] = 8
    bundle = replace(
        read_bundle(tiny).with_manifest(plain_captions=TEMPLATES),
        tagger=tagger_of(NAMES, 3 * weight[:3], bias=3 * bias[:3]),
        kinds=KindClassifier(kinds @ weight, kinds @ bias),
    )
    return write_bundle(folder, bundle).folder
