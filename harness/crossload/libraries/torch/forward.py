"""Call a module, and name what it returns."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator, Mapping, Sequence

from crossload.libraries.torch.precision import has_half_precision, ways_to_widen
from crossload.plugin import arrays
from crossload.portable.snapshot.flatten import flatten

_SEED = 0


def outputs_of(module: Any, arguments: Sequence[Any]) -> dict[str, Any]:
    """Return the module's answers in eval mode and in training mode, in float64 where it can be.

    Its mode and its buffers are left as they were.
    """
    as_saved = {}
    try:
        as_saved = call(module, arguments)
    except Exception:
        if not has_half_precision(module):
            raise
    forms = {f"{name} (type and shape)": _form(value) for name, value in as_saved.items()}
    for precision in ways_to_widen(module):
        with contextlib.suppress(Exception), precision(module):
            return {**_in_both_modes(module, arguments, is_wide=True), **forms}
    return {**_in_both_modes(module, arguments), **forms}


def call(
    module: Any, arguments: Sequence[Any], *, training: bool = False, is_wide: bool = False
) -> dict[str, Any]:
    """Return each array and number of one forward pass, by name."""
    import torch

    floats = (p.dtype for p in module.parameters() if p.is_floating_point())
    dtype = torch.float64 if is_wide else next(floats, torch.float32)
    # Copies, since a layer may work in place.
    given = each(arguments, lambda a: a.to(dtype if a.is_floating_point() else a.dtype, copy=True))
    default = torch.get_default_dtype()
    with _in_mode(module, training), torch.no_grad():
        torch.default_generator.manual_seed(_SEED)
        torch.set_default_dtype(dtype if dtype == torch.float64 else default)
        try:
            result = module(*given)
        finally:
            torch.set_default_dtype(default)
    return {
        name: value if arrays.is_array(value) else torch.tensor(value, dtype=torch.float64)
        for name, value in flatten(result, _parts, "forward")
        if arrays.is_array(value) or isinstance(value, (int, float))
    }


def backward(module: Any, arguments: Sequence[Any]) -> None:
    """Take the gradient of one weight, as those of all would double the memory."""
    import torch

    weights = [weight for weight in module.parameters() if weight.requires_grad]
    floats = weights[0].dtype
    given = each(arguments, lambda a: a.to(floats if a.is_floating_point() else a.dtype, copy=True))
    with _in_mode(module, training=True):
        answers = (value for _, value in flatten(module(*given), _parts))
        total = sum(
            one.sum().real if one.is_complex() else one.sum()
            for one in answers
            if getattr(one, "requires_grad", False)
        )
    torch.autograd.grad(total, weights[:1], allow_unused=True)


def each(arguments: Sequence[Any], change: Callable[[Any], Any]) -> list[Any]:
    """An argument may be None, as a recurrent layer's first state is."""
    return [None if argument is None else change(argument) for argument in arguments]


def varied(arguments: Sequence[Any]) -> list[Any]:
    """Other arguments that are as valid. Only the first changes, as the rest may be labels."""
    first = each(arguments[:1], lambda a: a.flip(0) * 0.5 if a.is_floating_point() else a.flip(0))
    return [*first, *arguments[1:]]


def _in_both_modes(module: Any, arguments: Sequence[Any], is_wide: bool = False) -> dict[str, Any]:
    import torch

    found = call(module, arguments, is_wide=is_wide)
    if not all(value.ndim for value in found.values()):
        # A single number, such as a loss, would not show that it depends on the inputs.
        with contextlib.suppress(Exception):
            for name, value in call(module, varied(arguments), is_wide=is_wide).items():
                if not value.ndim:
                    found[name] = torch.stack([found[name], value])
    buffers = [
        (layer, name, buffer, buffer.clone())
        for layer in module.modules()
        for name, buffer in layer._buffers.items()
        if buffer is not None
    ]
    try:
        trained = call(module, arguments, training=True, is_wide=is_wide)
    except Exception:  # it may need targets; if only the reader fails, these outputs are missing
        return found
    finally:
        for layer, name, buffer, before in buffers:  # a layer may change one, or replace it
            buffer.data = before
            layer._buffers[name] = buffer
    # Releases draw dropout's masks in their own ways.
    unused = torch.Generator().manual_seed(_SEED).get_state()
    is_random = not torch.equal(torch.get_rng_state(), unused)
    for name, value in trained.items():
        found[f"{name} (training, shape)"] = _shape(value)
        if not is_random:
            found[f"{name} (training)"] = value
    return found


@contextlib.contextmanager
def _in_mode(module: Any, training: bool) -> Iterator[None]:
    modes = [(layer, layer.training) for layer in module.modules()]
    module.train(training)
    try:
        yield
    finally:
        for layer, mode in modes:
            layer.training = mode


def _parts(value: Any) -> Any:
    import torch

    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, (list, tuple)):
        return enumerate(value)
    if arrays.is_array(value) or callable(value) or isinstance(value, torch.nn.Module):
        return None
    # Such as a distribution or a dataclass.
    attributes = getattr(value, "__dict__", {})
    return [pair for pair in attributes.items() if not pair[0].startswith("_")] or None


def _shape(value: Any, *more: int) -> Any:
    """One row, so that it is no evidence that the answer depends on the inputs."""
    import torch

    return torch.tensor([[*more, value.ndim, *value.shape]])


def _form(value: Any) -> Any:
    return _shape(value, value.element_size() if arrays.is_tensor(value) else value.itemsize)
