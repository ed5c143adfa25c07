"""Grouped reversible residual connections, of Li, Müller, Ghanem and Koltun.

The backward pass recomputes a layer's input from its output. Where one such layer feeds another directly, the first
drops its output too, since the second can give it back. So a stack of any depth keeps the features of one layer, and no
tensor of the caller's is touched.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.utils.checkpoint import get_device_states, set_device_states

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.precision import autocast_type

__all__ = ["GroupRevRes"]


class GroupRevRes(nn.Module):
    """Cuts the features into `groups`, and adds to each a copy of `gnn_module` of the previous group's result.

    The first group's copy gets the sum of all the other groups.
    """

    def __init__(self, gnn_module: nn.Module, groups: int = 2) -> None:
        super().__init__()
        if groups < 2:
            raise DGLError(f"groups must be at least 2, got {groups}")
        self.gnn_modules = nn.ModuleList([gnn_module, *(copy.deepcopy(gnn_module) for _ in range(groups - 1))])
        self.groups = groups

    def forward(self, g: DGLGraph, x: Tensor, *args: Tensor) -> Tensor:
        """Further tensors are cut along their last axis too, and each copy gets its own part after the features."""
        parts = [each.chunk(self.groups, -1) for each in args]
        if x.shape[-1] % self.groups or any(len(each) < self.groups for each in parts):
            widths = [each.shape[-1] for each in (x, *args)]
            raise DGLError(f"the features must divide into {self.groups} groups, got widths of {widths}")
        residuals = [_Residual(module, g, [each[at] for each in parts]) for at, module in enumerate(self.gnn_modules)]
        call, operands = _Call(residuals), [each for residual in residuals for each in residual.operands]
        if torch.is_grad_enabled() and any(each.requires_grad for each in (x, *operands)):
            return _Reversible.apply(call, x, *operands)
        return call.run(x)


class _Residual:
    """One call of a group's module, which can be repeated with the same random draws and the same autocast."""

    def __init__(self, module: nn.Module, graph: DGLGraph, args: list[Tensor]) -> None:
        parameters = dict(module.named_parameters())
        self._module, self._graph, self._names = module, graph, list(parameters)
        self._arg_count, self.operands = len(args), [*args, *parameters.values()]

    def run(self, features: Tensor) -> Tensor:
        self._device_type, self._autocast = features.device.type, autocast_type(features)
        self._state, (self._devices, self._states) = torch.get_rng_state(), get_device_states(features)
        return self._module(self._graph, features, *self.operands[: self._arg_count])

    def repeat(self, features: Tensor, operands: Sequence[Tensor]) -> Tensor:
        """The generators are left as they were, and so are the module's buffers, such as a norm's running means."""
        args, parameters = operands[: self._arg_count], dict(zip(self._names, operands[self._arg_count :], strict=True))
        buffers = {name: each.clone() for name, each in self._module.named_buffers()}
        with self._conditions():
            return torch.func.functional_call(self._module, parameters | buffers, (self._graph, features, *args))

    def differentiate(self, features: Tensor, gradient: Tensor) -> tuple[Tensor, list[Tensor | None]]:
        """The result, and from its gradient those of the features and of each operand."""
        features = features.detach().requires_grad_()
        operands = [each.detach().requires_grad_(each.requires_grad) for each in self.operands]
        with torch.enable_grad():
            result = self.repeat(features.clone(), operands)
        if result.requires_grad:
            result.backward(gradient, inputs=[each for each in (features, *operands) if each.requires_grad])
        return result.detach(), [each.grad for each in (features, *operands)]

    @contextmanager
    def _conditions(self) -> Iterator[None]:
        with (
            torch.random.fork_rng(self._devices, device_type=self._device_type),
            torch.autocast(self._device_type, self._autocast, enabled=self._autocast is not None),
        ):
            torch.set_rng_state(self._state)
            if self._devices:
                set_device_states(self._devices, self._states, device_type=self._device_type)
            yield


class _Call:
    """One call of a layer. It holds its `output`, or else the `later` call that took that as its input."""

    def __init__(self, residuals: list[_Residual]) -> None:
        self.residuals = residuals
        self.output: Tensor | None = None
        self.later: _Call | None = None

    def run(self, x: Tensor) -> Tensor:
        groups = self._groups(x)
        for at, residual in enumerate(self.residuals):
            groups[at] = groups[at] + residual.run(self._module_input(groups, at))
        return torch.cat(groups, -1)

    def invert(self, output: Tensor) -> Tensor:
        """The input."""
        groups = self._groups(output)
        for at, residual in reversed(list(enumerate(self.residuals))):
            groups[at] = groups[at] - residual.repeat(self._module_input(groups, at), residual.operands)
        return torch.cat(groups, -1)

    def differentiate(self, gradient: Tensor) -> tuple[Tensor, list[Tensor | None]]:
        """The input, and the gradients of that and of every residual's operands."""
        groups, gradients = self._groups(self._recover_output()), self._groups(gradient)
        for_operands: list[Tensor | None] = []
        for at, residual in reversed(list(enumerate(self.residuals))):
            added, (for_input, *found) = residual.differentiate(self._module_input(groups, at), gradients[at])
            groups[at], for_operands = groups[at] - added, found + for_operands
            if for_input is not None:
                for source in self._sources(at):
                    gradients[source] = gradients[source] + for_input
        return torch.cat(groups, -1), [torch.cat(gradients, -1), *for_operands]

    def _recover_output(self) -> Tensor:
        """The later call's backward pass has left it here, unless the loss does not depend on that call."""
        calls = [self]
        while (output := calls[-1].output) is None:
            assert calls[-1].later is not None
            calls.append(calls[-1].later)
        for call in reversed(calls[1:]):
            output = call.invert(output)
        return output

    def _groups(self, features: Tensor) -> list[Tensor]:
        return list(features.chunk(len(self.residuals), -1))

    def _sources(self, at: int) -> range:
        """The groups whose sum a group's module is given."""
        return range(at - 1, at) if at else range(1, len(self.residuals))

    def _module_input(self, groups: Sequence[Tensor], at: int) -> Tensor:
        """A new tensor, so that a module may change it in place."""
        first, *others = (groups[source] for source in self._sources(at))
        return sum(others, first) if others else first.clone()


class _Context(Protocol):
    call: _Call
    earlier: _Call | None
    saved_tensors: tuple[Tensor, ...]

    def save_for_backward(self, *tensors: Tensor) -> None: ...


class _Reversible(torch.autograd.Function):
    """A call as a function of its features and of its residuals' operands."""

    @staticmethod
    def forward(ctx: _Context, call: _Call, x: Tensor, *operands: Tensor) -> Tensor:
        output = call.run(x)
        ctx.call, ctx.earlier, call.output = call, None, output.clone()
        ctx.save_for_backward(*operands)
        earlier = getattr(x.grad_fn, "call", None)
        if isinstance(earlier, _Call) and earlier.output is not None and earlier.output.equal(x):
            ctx.earlier, earlier.output, earlier.later = earlier, None, call
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: _Context, gradient: Tensor) -> tuple[Tensor | None, ...]:
        _ = ctx.saved_tensors  # PyTorch raises an error here if an operand has changed since the forward pass.
        x, gradients = ctx.call.differentiate(gradient)
        if ctx.earlier is not None:
            ctx.earlier.output = x
        if ctx.call.later is not None:
            ctx.call.output = None
        return None, *gradients
