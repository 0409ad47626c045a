"""Find the biases that training moves only by rounding error.

A batch norm or a softmax cancels the bias before it, so its true gradient is zero. Whether the
error that remains reaches the bias's last bit depends on the processor.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Iterable, Iterator, Mapping

#: Of the largest gradient in the same layer. float32 leaves about 1e-7.
_NEGLIGIBLE = 1e-5


@contextlib.contextmanager
def cancelled_biases(owners: Iterable[Any], parameters: Mapping[str, Any]) -> Iterator[set[str]]:
    import torch

    layers = [
        {name: p for name, p in owner.named_parameters(recurse=False) if p.requires_grad}
        for owner in owners
        if isinstance(owner, torch.nn.Module)
    ]
    layers = [layer for layer in layers if "bias" in layer]
    peaks: dict[int, float] = {}

    def record(parameter: Any, gradient: Any) -> None:
        if gradient is not None and not gradient.is_sparse and gradient.numel():
            peak = float(gradient.detach().abs().max())
            peaks[id(parameter)] = max(peak, peaks.get(id(parameter), 0))

    found: set[str] = set()
    with contextlib.ExitStack() as hooks:
        for parameter in (p for layer in layers for p in layer.values()):
            hook = torch.utils.hooks.unserializable_hook(functools.partial(record, parameter))
            hooks.callback(parameter.register_hook(hook).remove)
        yield found
    cancelled = {
        layer["bias"].data_ptr()
        for layer in layers
        if id(layer["bias"]) in peaks
        and peaks[id(layer["bias"])]
        < _NEGLIGIBLE * max(peaks.get(id(parameter), 0) for parameter in layer.values())
    }
    found.update(
        name
        for name, value in parameters.items()
        if cancelled and _is_dense(value) and value.data_ptr() in cancelled
    )


def _is_dense(value: Any) -> bool:
    import torch

    return isinstance(value, torch.Tensor) and value.layout == torch.strided
