"""A small general model that users might run instead: its speed, and its CIDEr beside ours."""

import time
from pathlib import Path

import torch
import transformers
from PIL import Image

from swincap import Captioner
from swincap.system.hardware import usable_cores
from training.data.readers.rows import ColumnNames
from training.data.sources import gather
from training.evaluation.captioning import score_examples

PEER = "HuggingFaceTB/SmolVLM-256M-Instruct"
_PROMPT = "Describe this image in one short sentence."
_BATCH = 4


def compare(data: Path, count: int = 100) -> None:
    """In fp32, greedy, with one tile for each photo, where by default it would take up to 17."""
    folder = data / "flickr8k"
    corpus = gather([folder / "Flickr8k.token.txt"], [folder / "images"], ColumnNames())
    examples = corpus.part("test")[:count]
    torch.set_num_threads(1)
    ours = Captioner.load(device="cpu").caption_many([each.path for each in examples])
    torch.set_num_threads(usable_cores())
    processor = transformers.AutoProcessor.from_pretrained(PEER, do_image_splitting=False)
    model = transformers.AutoModelForImageTextToText.from_pretrained(PEER, dtype=torch.float32)
    content = [{"type": "image"}, {"type": "text", "text": _PROMPT}]
    prompt = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    theirs, start = [], time.monotonic()
    for first in range(0, count, _BATCH):
        images = [[Image.open(each.path)] for each in examples[first : first + _BATCH]]
        inputs = processor(text=[prompt] * len(images), images=images, return_tensors="pt")
        written = model.generate(**inputs, max_new_tokens=30, do_sample=False)
        theirs += processor.batch_decode(
            written[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True
        )
    print(f"{PEER}: {count / (time.monotonic() - start):.2f} photos a second")
    for name, captions in ((PEER, theirs), ("en", [each.caption for each in ours])):
        cider = score_examples(captions, examples, "en")["cider"]
        print(f"{name}: CIDEr {cider:.1f} on {count} test photos, such as {captions[0]!r}")
