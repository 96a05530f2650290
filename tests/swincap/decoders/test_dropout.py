import pytest
import torch

from swincap.decoders.dropout import Dropout


@pytest.mark.parametrize("rate", [0.0, 0.2, 0.75])
def test_a_large_mask_drops_its_share_in_every_place_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    values, dropout = torch.ones(50_001, 8), Dropout(rate)
    dropped = dropout(values)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([rate] * 8, abs=0.01)
    assert float(dropped.mean()) == pytest.approx(1, abs=0.01)
    assert dropout.eval()(values).equal(values)
