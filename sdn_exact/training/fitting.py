"""The training loop."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw
from tqdm import tqdm

from sdn_exact.errors import OptionError
from sdn_exact.model.network import Network
from sdn_exact.pytorch.layers import SlidingDoor, to_torch
from sdn_exact.training.dataset import Dataset
from sdn_exact.training.door_gradient import train_door
from sdn_exact.training.results import Epoch, Score
from sdn_exact.training.scaling import Scaling
from sdn_exact.training.settings import Settings
from sdn_solvers.matrix import Array
from sdn_solvers.messages import MESSAGES

_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}


class Fitter:
    """Trains a copy of `first`, whose weights are for standardised inputs if it is `fresh`, and else for raw ones."""

    def __init__(
        self, first: Network, fresh: bool, training: Dataset, validation: Dataset | None, settings: Settings
    ) -> None:
        self.first, self.settings, self.scaling = first, settings, Scaling.of(training)
        self.module = to_torch(first.replace(dtype="float64"))
        if not fresh:
            layer = self.module.layers[0]
            unfolded = self.scaling.unfold(*(part.detach().numpy() for part in layer.parameters()))
            layer.load_state_dict(dict(zip(("weight", "bias"), map(torch.from_numpy, unfolded))))
        self.module.float()
        self.inputs, self.labels = self._tensors(training)
        self.validation = validation and self._tensors(validation)
        self.random = np.random.default_rng([settings.seed, 3])
        self.epoch_count = settings.epochs_for(len(training))
        self.optimizer = _AdamW(
            self.module, settings, self.epoch_count * math.ceil(len(training) / settings.batch_size)
        )

    def epochs(self, progress: bool) -> Iterator[Epoch]:
        interval = 0.2 if MESSAGES.isatty() else 5
        shown = {"disable": not progress, "delay": 1, "leave": False, "mininterval": interval, "file": MESSAGES}
        with tqdm(range(1, self.epoch_count + 1), "Training", unit=" epochs", **shown) as numbers:
            for number in numbers:
                with _one_thread():
                    epoch = self._epoch(number)
                numbers.set_postfix_str(str(epoch), refresh=False)
                yield epoch

    def _epoch(self, number: int) -> Epoch:
        started, count = time.perf_counter(), len(self.labels)
        total, correct, noise = 0.0, 0, self._noise()
        for rows in torch.from_numpy(self.random.permutation(count)).split(min(self.settings.batch_size, count)):
            inputs, labels = self.inputs.index_select(0, rows), self.labels.index_select(0, rows)
            if len(noise):
                at = self.random.integers(len(noise) - inputs.numel())
                inputs += noise[at : at + inputs.numel()].view_as(inputs)
            loss, logits = self._loss(inputs, labels)
            self.optimizer.step(loss)
            total += loss.item() * len(rows)
            correct += int((logits.detach().numpy().argmax(1) == labels.numpy()).sum())
        arrays = [parameter.detach().numpy().copy() for parameter in self.module.parameters()]
        if not math.isfinite(total) or not all(np.isfinite(array).all() for array in arrays):
            raise OptionError(f"Training diverged in epoch {number}. Lower the learning rate.")
        measured, snapshot = self._validate(), cache(partial(_network, self.first, self.scaling, arrays))
        return Epoch(number, total / count, correct / count, measured, time.perf_counter() - started, snapshot)

    def _noise(self) -> Tensor:
        """Return an epoch's jitter. Batches take slices of it, since fresh noise would cost more than their step."""
        size = 2 * self.inputs[: self.settings.batch_size].numel() if self.settings.jitter else 0
        return torch.from_numpy(self.random.standard_normal(size, dtype=np.float32)) * self.settings.jitter

    def _loss(self, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        *hidden, last = self.module.layers
        penalties = []
        for layer, activation in zip(hidden, self.module.activations):
            if isinstance(activation, SlidingDoor):
                x, penalty = train_door(activation, layer(x), self.settings.door_reach)
                penalties.append(penalty)
            else:
                x = activation(layer(x))
        logits = self._logits(last(x))
        if self.settings.loss == "squared":
            loss = (logits - nn.functional.one_hot(labels, logits.shape[1])).square().sum(1).mean()
        else:
            loss = nn.functional.cross_entropy(logits, labels)
        for penalty in penalties:
            loss = loss.add(penalty, alpha=self.settings.penalty / len(labels))
        return loss, logits

    def _logits(self, outputs: Tensor) -> Tensor:
        """Return one score a class, the largest of which wins under the network's decision rule."""
        if self.first.outputs == 1:
            return torch.cat([1 - outputs, 1 + outputs], 1) / 2
        return -outputs if self.first.argmin else outputs

    @torch.no_grad()
    def _validate(self) -> Score | None:
        if not self.validation:
            return None
        inputs, labels = self.validation
        accuracy = (self._logits(self.module(inputs)).argmax(1) == labels).double().mean().item()
        return Score(len(labels), accuracy, self.module.sat_rate(inputs))

    def _tensors(self, data: Dataset) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(self.scaling.apply(data.inputs)), torch.tensor(data.labels, dtype=torch.int64)


class _AdamW:
    """torch's AdamW step with a cosine schedule. Its `Optimizer` class would spend a second importing the compiler."""

    def __init__(self, module: nn.Module, settings: Settings, steps: int) -> None:
        self.settings, self.steps, self.done = settings, steps, 0
        self.weights: list[Tensor] = list(module.parameters())
        self.means, self.squares = ([*map(torch.zeros_like, self.weights)] for _ in range(2))
        self.counts = [torch.zeros(()) for _ in self.weights]

    def step(self, loss: Tensor) -> None:
        gradients = list(torch.autograd.grad(loss, self.weights))
        rate = self.settings.learning_rate * (1 + math.cos(math.pi * self.done / self.steps)) / 2
        self.done += 1
        with torch.no_grad():
            state: tuple[Any, ...] = (self.weights, gradients, self.means, self.squares, [], self.counts)
            adamw(*state, lr=rate, weight_decay=self.settings.weight_decay, **_ADAM)


def _network(first: Network, scaling: Scaling, arrays: list[Array]) -> Network:
    folded = [array.astype(scaling.dtype) for array in (*scaling.fold(*arrays[:2]), *arrays[2:])]
    trained = Network.chain(folded[::2], folded[1::2], [layer.activation for layer in first.layers])
    return first.replace(layers=trained.layers, output=trained.output, dtype=trained.dtype)


@contextmanager
def _one_thread() -> Iterator[None]:
    """Sums keep one order, so that a seed repeats whatever the number of cores; small layers lose nothing by it."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
