"""The training loop: step, score the dev split, keep the best, and save progress."""

import logging
import math
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from swincap.system.commands import progress_bar
from swincap.system.hardware import cpu_training_precision
from swincap.system.threads import map_chunks
from training.distributed import Processes
from training.errors import TrainingError
from training.evaluation.scoring import Scores, summary
from training.fitting.batches import Batch, Batches
from training.fitting.checkpoints import (
    Checkpoint,
    Epoch,
    load_checkpoint,
    restore,
    save_checkpoint,
    state_of,
)
from training.fitting.network import Network
from training.recipe import Recipe

_SECONDS_BETWEEN_SAVES = 120  # within an epoch; each epoch's end is saved too
_GRADIENT_LIMIT = 5.0
_log = logging.getLogger(__name__)


class Loop:
    def __init__(
        self,
        network: Network,
        batches: Batches,
        recipe: Recipe,
        processes: Processes,
        file: Path | None,
    ) -> None:
        """With no `file` for its checkpoint, it saves nothing and does not log its epochs."""
        self._network, self._batches, self._recipe = network.to(processes.device), batches, recipe
        self._processes, self._file = processes, file
        self._optimizer = _optimizer_for(network, recipe)
        self._peaks = [group["lr"] for group in self._optimizer.param_groups]
        self._precision = _mixed_precision(processes.device) if recipe.mixed_precision else None
        # With bfloat16 too, under which cuDNN still runs an LSTM in float16.
        scaled = processes.device.type == "cuda" and self._precision is not None
        self._scaler = torch.GradScaler(processes.device.type, enabled=scaled)
        self._forward: nn.Module = network
        if processes.count > 1:  # some timm models keep layers that only their classifier uses
            self._forward = nn.parallel.DistributedDataParallel(
                network, find_unused_parameters=recipe.fine_tune
            )
        saved = processes.gather(
            load_checkpoint(file) if file and processes.leads else Checkpoint()
        )[0]
        self._progress, self._best = saved.progress, saved.best
        if saved.weights:
            self._restore(saved)

    def run(self, score_dev: Callable[[], Scores | None]) -> list[Epoch]:
        """Leaves the network at its best dev score, or at its last step with no dev split."""
        progress, batches, saved_at = self._progress, self._batches, time.monotonic()
        steps = range(progress.step, batches.total)
        readers = 4 if self._recipe.fine_tune else 1
        with progress_bar(hidden=not self._processes.leads) as bar:
            task = bar.add_task("Training", total=batches.total, completed=progress.step)
            for batch in map_chunks(lambda one: [batches.at(one[0])], steps, 1, readers):
                if self._out_of_patience():
                    _log.info("Stopping early: the dev score has stopped rising.")
                    break
                progress.losses.append(self._step(batch))
                progress.step += 1
                bar.update(task, advance=1, description=f"Training, loss {progress.losses[-1]:.2f}")
                if progress.step % batches.per_epoch == 0 or progress.step == batches.total:
                    self._end_epoch(score_dev)
                if not progress.losses or time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                    self._save()
                    saved_at = time.monotonic()
        if self._best:
            self._network.load_state_dict(self._best)
        self._network.eval()
        return progress.history

    def _step(self, batch: Batch) -> float:
        step, device = self._progress.step, self._processes.device
        seeds = np.random.SeedSequence([self._recipe.seed, step, self._processes.rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        for group, peak in zip(self._optimizer.param_groups, self._peaks, strict=True):
            group["lr"] = peak * self._batches.rate_at(step)
        self._network.start_training()
        with torch.autocast(device.type, self._precision, enabled=self._precision is not None):
            loss = self._forward(*(tensor.to(device) for tensor in batch))
        self._optimizer.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimizer)
        nn.utils.clip_grad_norm_(self._network.parameters(), _GRADIENT_LIMIT)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        if not math.isfinite(value := float(loss.item())):
            raise TrainingError(f"The loss is {value} at step {step + 1}. Lower --learning-rate.")
        return value

    def _end_epoch(self, score_dev: Callable[[], Scores | None]) -> None:
        progress, number = self._progress, len(self._progress.history) + 1
        due = number % self._recipe.score_every == 0 or progress.step == self._batches.total
        self._network.eval()
        loss = statistics.fmean(self._processes.gather(statistics.fmean(progress.losses)))
        epoch = Epoch(epoch=number, step=progress.step, loss=loss, dev=score_dev() if due else None)
        progress.history.append(epoch)
        progress.losses = []
        if best_epoch(progress.history, self._recipe) is epoch and epoch.dev:
            self._best = _copy_of(self._network.state_dict())
        last = math.ceil(self._batches.total / self._batches.per_epoch)
        scores = f"  dev {summary(epoch.dev)}" if epoch.dev else ""
        if self._file:
            _log.info("Epoch %d/%d  loss %.3f%s", number, last, loss, scores)

    def _out_of_patience(self) -> bool:
        scored = [epoch for epoch in self._progress.history if epoch.dev]
        if not scored or self._recipe.patience is None:
            return False
        values = [epoch.dev[self._recipe.select_by] for epoch in scored if epoch.dev]
        return len(values) - 1 - values.index(max(values)) >= self._recipe.patience

    def _save(self) -> None:
        if self._file and self._processes.leads:
            weights, state = _copy_of(self._network.state_dict()), state_of(self._optimizer)
            save_checkpoint(self._file, Checkpoint(self._progress, weights, self._best, state))

    def _restore(self, saved: Checkpoint) -> None:
        self._network.load_state_dict(saved.weights)
        restore(self._optimizer, saved.optimizer)
        _log.info("Resuming at step %d of %d.", saved.progress.step, self._batches.total)


def best_epoch(history: Sequence[Epoch], recipe: Recipe) -> Epoch:
    """Of equals, the latest."""
    return max(reversed(history), key=lambda each: each.dev[recipe.select_by] if each.dev else -1)


def _optimizer_for(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    rates = {network.encoder: recipe.encoder_learning_rate, network.decoder: recipe.learning_rate}
    rates |= {network.styles: recipe.learning_rate} if network.styles else {}
    decoupled, decay = recipe.optimizer == "adamw", recipe.weight_decay
    if decay is None:  # added to the gradient, as plain Adam does, AdamW's would stop all learning
        decay = 0.05 if decoupled else 0.0
    groups = [
        {"params": weights, "lr": rate, "weight_decay": decay if matrix else 0.0}
        for module, rate in rates.items()
        for matrix in (True, False)
        if (
            weights := [
                p for p in module.parameters() if p.requires_grad and (p.ndim > 1) == matrix
            ]
        )
    ]
    return torch.optim.Adam(groups, fused=True, decoupled_weight_decay=decoupled)


def _mixed_precision(device: torch.device) -> torch.dtype | None:
    if device.type != "cuda":
        return cpu_training_precision()
    return (
        torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    )


def _copy_of(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().to("cpu", copy=True) for name, tensor in weights.items()}
