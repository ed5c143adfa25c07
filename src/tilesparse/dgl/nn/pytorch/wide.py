"""How a layer treats half types: it works in float32, and rounds its result once.

A sum over neighbours can leave the range of float16 even where the layer's result does not, and so can its gradient.
bfloat16 has the range of float32, so under its autocast the dense products are still lowered, as in DGL.
"""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from tilesparse.dgl.precision import HALF_TYPES, autocast_type, widened, without_autocast
from tilesparse.dgl.torch_private import has_hooks

State = tuple[Tensor, Tensor]
LSTM = Callable[..., tuple[Tensor, State]]


def wide_products(features: Tensor) -> AbstractContextManager[object]:
    """A context in which autocast does not lower to float16."""
    return without_autocast(features) if autocast_type(features) == torch.float16 else nullcontext()


def output_type(layer: nn.Module, features: Tensor, *added: Tensor | None) -> torch.dtype:
    """The type that PyTorch would give to the features times the layer's weights, plus the `added` tensors."""
    product = autocast_type(features) or torch.promote_types(features.dtype, next(layer.parameters(), features).dtype)
    return functools.reduce(torch.promote_types, (each.dtype for each in added if each is not None), product)


def times(features: Tensor, weight: Tensor) -> Tensor:
    """`features @ weight`, for wide features and as a wide result."""
    return widened(features @ widened(weight))


def run(part: nn.Module, features: Tensor) -> Tensor:
    """A part of a layer, for wide features and as a wide result. One that we cannot see into runs in its own type."""
    dtype = next(part.parameters(), features).dtype
    if dtype not in HALF_TYPES:
        return widened(part(features))
    if isinstance(part, (nn.Linear, nn.LayerNorm)) and is_plain(part, nn.Linear, nn.LayerNorm):
        weight, bias = widened(part.weight), None if part.bias is None else widened(part.bias)
        if isinstance(part, nn.Linear):
            return widened(nn.functional.linear(features, weight, bias))
        return nn.functional.layer_norm(features, part.normalized_shape, weight, bias, part.eps)
    return widened(part(features.to(dtype)))


def wide_lstm(lstm: nn.LSTM) -> LSTM:
    """The same for an LSTM, as a function of wide sequences and any state. Its cell state is a running sum."""
    dtype = next(lstm.parameters()).dtype
    is_widened = dtype in HALF_TYPES and is_plain(lstm, nn.LSTM)
    function: LSTM = _widened_lstm(lstm) if is_widened else lstm

    def call(sequences: Tensor, *state: State) -> tuple[Tensor, State]:
        with without_autocast(sequences):
            return function(sequences if is_widened else sequences.to(dtype), *state)

    return call


def _widened_lstm(lstm: nn.LSTM) -> LSTM:
    options = "input_size", "hidden_size", "num_layers", "bias", "batch_first", "dropout", "bidirectional", "proj_size"
    empty = nn.LSTM(**{name: getattr(lstm, name) for name in options}, device="meta").train(lstm.training)
    weights = {name: widened(each) for name, each in lstm.named_parameters()}
    return lambda *arguments: torch.func.functional_call(empty, weights, arguments)


def gru_step(cell: nn.GRUCell, inputs: Tensor, state: Tensor) -> Tensor:
    """The same for a GRU's cell: its next state."""
    dtype = next(cell.parameters(), state).dtype
    if dtype not in HALF_TYPES or not is_plain(cell, nn.GRUCell):
        return widened(cell(inputs.to(dtype), state.to(dtype)))
    biases = map(widened, (cell.bias_ih, cell.bias_hh)) if cell.bias else ()
    return torch.gru_cell(inputs, state, widened(cell.weight_ih), widened(cell.weight_hh), *biases)


def apply_to_sums(function: Callable[[Tensor], Tensor], sums: Tensor, dtype: torch.dtype) -> Tensor:
    """The user's function of wide sums. It gets them in `dtype`, unless it begins with a plain `Linear`."""
    if isinstance(function, nn.Linear) and is_plain(function, nn.Linear):
        with wide_products(sums):
            mapped = run(function, sums)
        return mapped.to(autocast_type(sums) or torch.promote_types(dtype, function.weight.dtype))
    if isinstance(function, nn.Sequential) and is_plain(function, nn.Sequential) and len(function):
        first, *others = function
        return functools.reduce(lambda h, step: step(h), others, apply_to_sums(first, sums, dtype))
    return function(sums.to(dtype))


def is_plain(part: nn.Module, *kinds: type[nn.Module]) -> bool:
    """Whether it is of exactly one of these classes, and nothing is lost by using its weights without calling it."""
    return type(part) in kinds and not has_hooks(part)


def is_bare_linear(part: nn.Module) -> bool:
    """Whether it is a plain `Linear` without a bias, which may as well come after a sum as before it."""
    return is_plain(part, nn.Linear) and part.bias is None
