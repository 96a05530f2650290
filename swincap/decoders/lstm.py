"""The attention LSTM. Its state is (B, K, 2, layers, H); `decoder` has the other shapes."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from swincap.decoders.decoder import Decoder, Memory
from swincap.specs import DecoderSpec


class LstmDecoder(Decoder):
    def __init__(self, spec: DecoderSpec, feature_size: int, vocabulary_size: int) -> None:
        super().__init__(spec, feature_size, vocabulary_size)
        E, H, M, L = spec.embedding_size, spec.hidden_size, spec.memory_size, spec.layers
        self.initial = nn.Linear(M, 2 * L * H)
        width = E + M if spec.order == "attend-first" else E
        self.lstm = nn.LSTM(width, H, L, batch_first=True, dropout=spec.dropout if L > 1 else 0)

    def start(self, memory: Memory, beams: int) -> Tensor:
        return memory.extra[:, None].expand(-1, beams, -1, -1, -1)

    def _prepare(self, cells: Tensor) -> Tensor:
        first: Tensor = self.initial(cells.mean(1)).tanh()
        return first.view(len(cells), 2, self.spec.layers, -1)

    def _advance(
        self, memory: Memory, state: Tensor, inputs: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        if self.spec.order == "attend-first":
            context, gated_attention = self._attend(memory, state[:, :, 0, -1])
            state = self._step_cells(torch.cat([inputs, context], -1), state)
        else:
            state = self._step_cells(inputs, state)
            context, gated_attention = self._attend(memory, state[:, :, 0, -1])
        return state[:, :, 0, -1], context, gated_attention, state

    def _read(self, memory: Memory, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        state = self.start(memory, inputs.shape[1])
        if self.spec.order == "step-first":  # attention never feeds the LSTM, so no loop is needed
            hidden = self._run_whole(inputs, state)
            return hidden, *self._attend(memory, hidden)
        steps = []
        for column in inputs.unbind(2):
            *outputs, state = self._advance(memory, state, column)
            steps.append(outputs)
        hidden, context, gated_attention = (
            torch.stack(each, 2) for each in zip(*steps, strict=True)
        )
        return hidden, context, gated_attention

    def _step_cells(self, below: Tensor, state: Tensor) -> Tensor:
        """By hand, since for one step nn.LSTM spends longer arranging weights than using them."""
        layers = []
        for before, weights in zip(state.unbind(3), self.lstm.all_weights, strict=True):
            hidden, cell = before.unbind(2)
            gates = linear(below, *weights[::2]) + linear(hidden, *weights[1::2])
            input_gate, forget_gate, candidate, output_gate = gates.chunk(4, -1)
            cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
            hidden = output_gate.sigmoid() * cell.tanh()
            below = self.dropout(hidden)
            layers.append(torch.stack([hidden, cell], 2))
        return torch.stack(layers, 3)

    def _run_whole(self, inputs: Tensor, state: Tensor) -> Tensor:
        """Padding and all, since a CPU's fused LSTM takes no packed sentences."""
        first = state.flatten(0, 1).permute(1, 2, 0, 3).contiguous()  # (2, layers, B * K, H)
        outputs: Tensor = self.lstm(inputs.flatten(0, 1), first.to(inputs.dtype).unbind())[0]
        return outputs.view(*inputs.shape[:3], -1)
