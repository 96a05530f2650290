"""A model of another kind, with no tensors: it names a picture's strongest colour."""

import json
import threading

from swincap.bundles.reading import read_summary
from swincap.captions.answer import Caption, ImageSize
from swincap.images import decode


class ToyModel:
    encoder_batch_size, batch_size = 1, 4

    def __init__(self, folder, host=None):
        self.summary = read_summary(folder)
        self.open, self.encoded, self.batches = threading.Event(), [], []
        self.open.set()

    def cost(self, options):
        return options.num_captions

    def prepare(self, picture, options):
        return decode(picture, 8)

    def encode(self, batch, *, alone=False):
        for request in batch:
            channel = request.photo.pixels.sum((0, 1)).argmax()
            request.features = ["red", "green", "blue"][channel]
            self.encoded.append(request.features)
        assert self.open.wait(60)

    def caption(self, batch):
        self.batches.append(len(batch))
        for place, request in reversed([*enumerate(batch)]):
            size = ImageSize(width=request.photo.width, height=request.photo.height)
            rest = {"confidence": 1, "low_confidence": False, "tokens": [], "alternatives": []}
            text = f"A {request.features} block on the left."
            yield place, Caption(caption=text, image=size, model=self.summary.info, **rest)

    def warm_up(self):
        pass


def write_toy(folder):
    folder.mkdir(parents=True)
    (folder / "manifest.json").write_text(json.dumps({"format_version": 3, "architecture": "toy"}))
    return folder
