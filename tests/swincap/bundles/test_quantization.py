import torch
from hypothesis import given
from hypothesis import strategies as st

from swincap.bundles.manifest import DECODER
from swincap.bundles.quantization import dequantized, quantized
from swincap.bundles.reading import read_bundle
from swincap.bundles.writing import write_bundle
from tests.training.conftest import RIGHT, captions_of


@given(st.integers(0, 2**16), st.sampled_from([0, 1e-6, 0.02, 1, 300]))
def test_a_matrix_comes_back_within_half_a_step_of_its_row(seed, size):
    matrix = size * torch.randn(5, 7, generator=torch.Generator().manual_seed(seed))
    once = dequantized(quantized({"matrix": matrix, "row": matrix[0]}))
    step = (matrix.abs().amax(1, True) / 127).clamp(min=2**-14)
    assert ((once["matrix"] - matrix).abs() <= 0.51 * step).all() and once["row"].equal(matrix[0])
    assert dequantized(quantized(once))["matrix"].equal(once["matrix"])


def test_a_decoder_in_8_bits_is_smaller_keeps_its_captions_and_needs_format_3(tiny, tmp_path):
    small = write_bundle(tmp_path / "small", read_bundle(tiny).with_manifest(int8_decoder=True))
    assert (small.folder / DECODER).stat().st_size < 0.7 * (tiny / DECODER).stat().st_size
    assert captions_of(small.folder) == RIGHT and small.manifest.format_version == 3
    assert write_bundle(tmp_path / "again", small).digest == small.digest
