"""A torch module as a `Network`."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fedfair.errors import FedfairError, refusal
from fedfair.models.nets.modules import FTTransformer, ResNet
from fedfair.models.nets.network import NO_HEAD, Gradient, Network, Slopes
from fedfair.models.nets.own import kept
from fedfair.models.nets.repeatable import CPU, LOCK, repeatable

MAX_TOKENS = 256


def torch_network(family: str, widths: tuple[int, ...], module: str | None) -> Network:
    inputs = sum(widths)
    if family == "resnet":
        return TorchNetwork(partial(ResNet, inputs), inputs)
    if family != "ft-transformer":
        return TorchNetwork(own_builder(module, inputs), inputs)
    if len(widths) > MAX_TOKENS:
        raise refusal(
            f"ft-transformer takes up to {MAX_TOKENS} columns, not {len(widths):,}, as its cost "
            "grows with their square. Use resnet or mlp, or leave some out with --drop."
        )
    return TorchNetwork(partial(FTTransformer, widths), inputs, 8192 // (len(widths) + 1))


def own_builder(name: str | None, argument: int) -> Callable[[], Any]:
    given = kept(name)
    if isinstance(given, nn.Module):
        return partial(copy.deepcopy, given)
    return partial(given, argument)


def device_named(name: str) -> torch.device:
    """The device, if this machine has it."""
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device and device.type == "cpu":
        return CPU
    present = torch.accelerator.current_accelerator(check_available=True)
    count = torch.accelerator.device_count() if present else 0
    if device and present and device.type == present.type and (device.index or 0) < count:
        return torch.device(device.type, device.index or 0)
    here = ", ".join(["cpu", *(f"{present and present.type}:{index}" for index in range(count))])
    fault = f"--device {name!r}: torch finds no such device on this machine. Choose among {here}."
    raise refusal(fault)


class TorchNetwork(Network):
    """The flat vector holds the parameters and the float buffers, which training leaves alone."""

    def __init__(
        self,
        build: Callable[[], Any],
        inputs: int,
        chunk_rows: int = 1024,
        outputs: tuple[int, ...] = (1, 2),
    ) -> None:
        self._build, self._inputs, self._outputs = build, inputs, outputs
        self.chunk_rows = max(16, min(chunk_rows, (1 << 22) // inputs))
        self._bound: dict[tuple[torch.device, torch.dtype], _Bound] = {}
        self._module, self._last_layer = self._built(0)
        state = _state(self._module)
        if not any(tensor.requires_grad for tensor in state.values()):
            raise FedfairError("Your module has no parameter to train.")
        self.shapes = {name: tuple(tensor.shape) for name, tensor in state.items()}
        self.head = None if self._last_layer is None else f"{self._last_layer}.weight".lstrip(".")
        frozen = [np.full(t.numel(), not t.requires_grad) for t in state.values()]
        self.decayed = self.decayed & ~np.concatenate(frozen)

    def initial(self, seed: int) -> np.ndarray:
        tensors = _state(self._built(seed)[0]).values()
        return np.concatenate([tensor.detach().numpy().ravel() for tensor in tensors])

    def outputs(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        with LOCK, torch.no_grad():
            bound = self._bind(CPU, torch.float64)
            bound.weights.numpy()[:] = weights
            # Not every module takes an empty batch.
            batch = inputs if len(inputs) else np.zeros((1, self._inputs))
            return _run(bound.module, torch.from_numpy(batch)).numpy()[: len(inputs)]

    def hidden(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        if self._last_layer is None:
            raise FedfairError(NO_HEAD)
        read: list[Tensor] = []
        with LOCK:
            layer = self._bind(CPU, torch.float64).module.get_submodule(self._last_layer)
            with layer.register_forward_pre_hook(lambda _, given: read.append(given[0])):
                self.outputs(weights, inputs)
        return read[-1].numpy()[: len(inputs)]

    @contextmanager
    def training(self, seed: int, device: str) -> Iterator[Gradient]:
        place = device_named(device)

        def gradient(weights: np.ndarray, inputs: np.ndarray, slopes: Slopes) -> np.ndarray:
            bound.weights.copy_(torch.from_numpy(weights))
            bound.gradient.zero_()
            outputs = _run(bound.module, torch.from_numpy(inputs).to(place))
            back = torch.from_numpy(slopes(outputs.detach().cpu().numpy())).to(place)
            (outputs * back).sum().backward()
            return bound.gradient.cpu().numpy()

        with repeatable(seed, place), torch.enable_grad():
            bound = self._bind(place, torch.float32)
            yield gradient

    def _bind(self, device: torch.device, dtype: torch.dtype) -> "_Bound":
        if (device, dtype) not in self._bound:
            self._bound[device, dtype] = _Bound(self._module, device, dtype)
        return self._bound[device, dtype]

    def _built(self, seed: int) -> tuple[nn.Module, str | None]:
        """A new module, tried on two rows, and the name of the Linear that gives its output."""
        with repeatable(seed, CPU), torch.no_grad():
            module = self._build()
            if not isinstance(module, nn.Module):
                raise FedfairError(f"Expected a torch.nn.Module, not {type(module).__name__}.")
            _drop_activation(module)
            module.to(CPU, torch.float32).eval()
            given: dict[str, Tensor] = {}
            hooks = [
                layer.register_forward_hook(lambda _, __, out, name=name: given.update({name: out}))
                for name, layer in module.named_modules()
                if isinstance(layer, nn.Linear)
            ]
            outputs = _run(module, torch.randn(2, self._inputs))
            for hook in hooks:
                hook.remove()
        if outputs.shape[1] not in self._outputs:
            wanted = " or ".join(map(str, self._outputs))
            raise FedfairError(
                f"Your module gives {outputs.shape[1]} outputs for a row. It must give {wanted}."
            )
        last = (name for name, out in given.items() if out.data_ptr() == outputs.data_ptr())
        return module, next(last, None)


class _Bound:
    """A copy of a module whose tensors are views of one vector, and their gradients of another."""

    def __init__(self, module: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
        self.module = copy.deepcopy(module).to(device, dtype)
        tensors = list(_state(self.module).values())
        sizes = [tensor.numel() for tensor in tensors]
        self.weights = torch.zeros(sum(sizes), dtype=dtype, device=device)
        self.gradient = torch.zeros_like(self.weights)
        views = zip(tensors, self.weights.split(sizes), self.gradient.split(sizes), strict=True)
        for tensor, weights, gradient in views:
            tensor.data = weights.view_as(tensor)
            if tensor.requires_grad:
                tensor.grad = gradient.view_as(tensor)
        if dtype == torch.float32:
            for layer in self.module.modules():
                # Dropout is on. Running statistics stay as they came, as they would differ by site.
                layer.training = not hasattr(layer, "running_mean")


def _state(module: nn.Module) -> dict[str, Tensor]:
    tensors = [*module.named_parameters(), *module.named_buffers()]
    return {name: tensor for name, tensor in tensors if tensor.is_floating_point()}


def _drop_activation(module: nn.Module) -> None:
    """Training needs logits, so a closing sigmoid or softmax is taken off."""
    if isinstance(module, nn.Sequential) and len(module):
        if isinstance(module[-1], nn.Sigmoid | nn.Softmax | nn.LogSoftmax):
            module[-1] = nn.Identity()
        _drop_activation(module[-1])


def _run(module: nn.Module, inputs: Tensor) -> Tensor:
    try:
        return module(inputs).reshape(len(inputs), -1)
    except (RuntimeError, ValueError, TypeError, AttributeError, IndexError) as error:
        raise FedfairError(
            f"The network failed on a {inputs.dtype} batch of {inputs.shape[0]} rows by "
            f"{inputs.shape[1]} inputs: {error}. A module of your own must take that many inputs, "
            "in float32 and float64, and return one tensor."
        ) from error
