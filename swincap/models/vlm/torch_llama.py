"""The language model in `transformers`: on a GPU, or as the reference for the CPU's fast path.

Importing `transformers` takes seconds, so the fast path never imports this module.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache, LlamaConfig, LlamaForCausalLM
from transformers.utils.logging import disable_progress_bar

from swincap.models.vlm.language_model import CONNECTOR, LLAMA, MAX_POSITIONS, Prompt
from swincap.specs import LlamaSpec
from swincap.system.hardware import precision_on


class TorchLlama:
    """`opening` are the tokens before the picture."""

    def __init__(
        self,
        weights: Mapping[str, Tensor],
        spec: LlamaSpec,
        opening: Sequence[int],
        heads: Sequence[tuple[int, int]],
        device: torch.device,
    ) -> None:
        own = {k.replace(LLAMA, "model."): v for k, v in weights.items() if k.startswith(LLAMA)}
        own["lm_head.weight"] = weights["lm_head.weight"]
        vocabulary_size, hidden_size = own["lm_head.weight"].shape
        settings = {
            "vocab_size": vocabulary_size,
            "hidden_size": hidden_size,
            "intermediate_size": len(own["model.layers.0.mlp.up_proj.weight"]),
            "num_hidden_layers": spec.layers,
            "num_attention_heads": spec.heads,
            "num_key_value_heads": spec.key_value_heads,
            "head_dim": spec.head_size,
            "rms_norm_eps": spec.norm_epsilon,
            "rope_parameters": {"rope_type": "default", "rope_theta": spec.rope_theta},
            "max_position_embeddings": MAX_POSITIONS,
        }
        disable_progress_bar()  # which would be written into the service's log
        self.model = LlamaForCausalLM.from_pretrained(
            None,
            config=LlamaConfig.from_dict(settings),
            state_dict=own,
            dtype=precision_on(device),
            attn_implementation="eager",  # the only one that gives attention weights
        ).to(device)
        self._connector = weights[CONNECTOR].to(device, precision_on(device))
        self._device, self._opening, self.heads = device, opening, heads

    def start(self, prompts: Sequence[Prompt], room: int) -> "_Batch":
        inputs = [
            torch.cat([self.embed(self._opening), self._project(features), self.embed(tokens)])
            for features, tokens in prompts
        ]
        ones = [each.new_ones(len(each), dtype=torch.long) for each in inputs]
        padded, mask = (pad_sequence(each, True, padding_side="left") for each in (inputs, ones))
        first = (mask == 0).sum(1, True) + len(self._opening)
        cells = first + torch.arange(len(prompts[0].features), device=self._device)
        return _Batch(self, padded, mask, cells)

    def embed(self, tokens: Sequence[int]) -> Tensor:
        vectors: Tensor = self.model.model.embed_tokens(torch.tensor(tokens, device=self._device))
        return vectors

    def _project(self, features: Tensor) -> Tensor:
        return linear(features.to(self._connector.dtype), self._connector)


class _Batch:
    def __init__(self, llama: TorchLlama, inputs: Tensor, mask: Tensor, cells: Tensor) -> None:
        """`cells` (B, N) are the places of each picture's cells, after the padding."""
        self._llama, self._cache, self._mask, self._cells = llama, DynamicCache(), mask, cells
        self._run(inputs, attention=False)

    def advance(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        kept = torch.tensor(rows, device=self._mask.device)
        self._cache.batch_select_indices(kept)
        self._mask = torch.nn.functional.pad(self._mask[kept], (0, 1), value=1)
        self._cells = self._cells[kept]
        layers = self._run(self._llama.embed(tokens)[:, None], attention=True)
        chosen = [
            layers[layer][:, head, 0].gather(1, self._cells) for layer, head in self._llama.heads
        ]
        weights = torch.stack(chosen, 1).float().cpu() + 1e-12
        return weights / weights.sum(-1, True)

    def _run(self, inputs: Tensor, *, attention: bool) -> Sequence[Tensor]:
        result = self._llama.model(
            inputs_embeds=inputs,
            attention_mask=self._mask,
            position_ids=(self._mask.cumsum(1) - 1).clamp(min=0)[:, -inputs.shape[1] :],
            cache=self._cache,
            logits_to_keep=1,
            output_attentions=attention,
        )
        self.logits: Tensor = result.logits[:, -1].float().cpu()
        return result.attentions or ()
