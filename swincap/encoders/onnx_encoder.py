"""An exported encoder on the CPU."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from swincap.images import Pixels
from swincap.runtime.onnx_graph import open_session
from swincap.system.hardware import Backend

_WIDEST = 8  # threads on one photo, whose matrices are small


class OnnxEncoder:
    """One photo at a time, on the calling thread, or on `threads` for a photo that is alone.

    Dynamic int8 takes its scales over the whole input, so in a batch one user's caption would
    depend on another's photo. Under load, one thread for each photo uses the cores best.
    """

    batch_size = 1
    backend: Backend = "onnx"

    def __init__(self, graph: Path, identity: str, threads: int = 1) -> None:
        self._narrow = open_session(graph)
        self._wide = open_session(graph, min(threads, _WIDEST)) if threads > 1 else self._narrow
        self.device = torch.device("cpu")
        self.identity = identity

    def __call__(self, photos: Sequence[Pixels], *, alone: bool = False) -> Tensor:
        session = self._wide if alone else self._narrow
        features = [session.run(None, {"pixels": pixels[None]})[0] for pixels in photos]
        return torch.from_numpy(np.concatenate(features))
