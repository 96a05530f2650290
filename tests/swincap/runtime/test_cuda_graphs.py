import pytest
import torch

from swincap.bundles.reading import read_bundle
from swincap.captions.options import Options
from swincap.encoders.factory import open_encoder
from swincap.images import read_photo
from swincap.model import caption_batch
from swincap.models.attention.model import AttentionModel
from swincap.runtime.cuda_graphs import CudaGraphs
from tests.scenes import KINDS, scene

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def test_batches_are_padded_to_few_shapes_and_results_are_their_own():
    sizes = []
    replay = CudaGraphs(lambda rows: sizes.append(len(rows)) or [rows])
    results = [replay(torch.full((count,), count))[0].tolist() for count in (4, 3, 5)]
    assert (sizes, results) == ([4, 4, 8], [[4] * 4, [3] * 3, [5] * 5])


@pytest.mark.parametrize("device", DEVICES)
def test_replayed_steps_write_the_same_captions(tiny, cache, device):
    bundle, photos = read_bundle(tiny), [read_photo(scene(*kind), 64) for kind in KINDS[:5]]

    def captions(cuda_graphs):
        place = torch.device(device)
        encoder = open_encoder(
            bundle.encoder, place, cache, reference=True, cuda_graphs=cuda_graphs
        )
        return [
            c.caption for c in caption_batch(AttentionModel(bundle, encoder), photos, Options())
        ]

    assert captions(True) == captions(False)
    assert len(set(captions(True))) == 5
