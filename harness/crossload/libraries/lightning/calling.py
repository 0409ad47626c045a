"""Call a LightningModule, which may have no `forward`, and may hold metrics."""

from __future__ import annotations

from typing import Any, Mapping

from crossload.libraries.lightning import trainers
from crossload.libraries.lightning.training import is_of_metric
from crossload.libraries.torch import forward
from crossload.libraries.torch.calls import Calls
from crossload.plugin import Rows


def callables_of(module: Any) -> Mapping[str, Any]:
    """The module; or if it has only a `training_step`, each child with weights."""
    if type(module).forward is not trainers.package_for(type(module)).LightningModule.forward:
        return {"": module}
    return {name: child for name, child in module.named_children() if list(child.parameters())}


def calls_of(module: Any, rows: Rows | None = None) -> Calls:
    """Finding the arguments calls the module, which may change it."""
    callables = callables_of(module)
    calls = Calls(callables, rows)
    if "" in calls.gaps and rows is None:
        arguments = _like_the_example(module)
        if arguments:
            calls.inputs.update({f"#{place}": item for place, item in enumerate(arguments)})
            del calls.gaps[""]
    for key in [key for key in calls.inputs if is_of_metric(module, key.rpartition("#")[0])]:
        del calls.inputs[key]
    calls.gaps = {path: gap for path, gap in calls.gaps.items() if not is_of_metric(module, path)}
    return calls


def _like_the_example(module: Any) -> list[Any]:
    """`example_input_array` is often one row of zeros, so only its shape is taken."""
    import torch

    example: Any = getattr(module, "example_input_array", None)
    parts = list(example) if isinstance(example, (list, tuple)) else [example]
    if not all(torch.is_tensor(part) and part.ndim for part in parts):
        return []
    arguments = [
        torch.randn(4, *part.shape[1:]).to(part.dtype)
        if part.is_floating_point()
        else torch.cat([part[:1], part[-1:], part[:1].flip(-1), torch.ones_like(part[:1])])
        for part in parts
    ]
    try:
        answers = [answer for answer in forward.call(module, arguments).values() if answer.ndim]
    except Exception:
        return []
    return arguments if any((abs(answer - answer[:1]) > 1e-6).any() for answer in answers) else []
