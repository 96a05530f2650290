"""How a decoder's state weighs the cells of a photo."""

import torch
from torch import Tensor, nn

from swincap.specs import DecoderSpec


class Attention(nn.Module):
    """Shapes: B photos, Q queries of each, N cells, H hidden width, M memory width."""

    def __init__(self, spec: DecoderSpec) -> None:
        super().__init__()
        H, M = spec.hidden_size, spec.memory_size
        self.query = nn.Linear(H, M)
        self.key = nn.Linear(M, M, bias=False)
        self.score = nn.Linear(M, 1, bias=False) if spec.attention == "additive" else None
        self.gate = nn.Linear(H, M) if spec.gate else None

    def forward(self, hidden: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
        """(B, Q, H) and (B, N, M) to weights (B, Q, N), and the gate (B, Q, M) on their result."""
        query = self.query(hidden)
        if self.score is None:
            scores = query @ keys.mT * keys.shape[-1] ** -0.5
        else:
            scores = self.score((query[:, :, None] + keys[:, None]).relu_()).squeeze(-1)
        gate = torch.ones_like(query) if self.gate is None else self.gate(hidden).sigmoid()
        return scores.softmax(-1), gate
