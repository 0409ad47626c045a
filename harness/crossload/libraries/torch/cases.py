"""torch: modules, optimizers and learning-rate schedulers."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

from crossload.libraries.torch import calls, components
from crossload.libraries.torch.precision import in_double_precision as in_double_precision
from crossload.libraries.torch.state import split_state
from crossload.plugin import Case, Component, describe_error


class TorchCase(Case):
    """A module, or a dict of modules, optimizers, schedulers, tensors and plain values.

    By default the whole object goes through `torch.save` and `torch.load`, and each module is
    called on inputs that are derived from its layers.
    """

    requires: Sequence[str] = ("torch", "numpy")
    suffix = ".pt"
    _uncalled: dict[str, str] = {}

    @classmethod
    def warm_up(cls) -> None:
        import io

        import torch

        # No backward pass: older releases refuse autograd in a child once the parent has used it.
        layer = torch.nn.Linear(2, 2)
        optimizer = torch.optim.Adam(layer.parameters())
        for parameter in layer.parameters():
            parameter.grad = torch.ones_like(parameter)
        optimizer.step()
        optimizer.zero_grad()
        optimizer.load_state_dict(optimizer.state_dict())
        file = io.BytesIO()
        torch.save(layer.state_dict(), file)
        file.seek(0)
        torch.load(file)

    def save(self, model: Any, path: Path) -> None:
        import torch

        torch.save(model, str(path))

    def load(self, path: Path) -> Any:
        import torch

        return torch.load(str(path))

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return split_state(model)[0]

    def fields(self, model: Any) -> Mapping[str, Any]:
        return split_state(model)[1]

    def components(self, model: Any) -> Mapping[str, Component]:
        return components.components_of(model)

    def inputs(self, model: Any) -> Any:
        if type(self).outputs is not TorchCase.outputs:
            return None
        modules = components.modules_in(model)
        copies = calls.copies_of(modules)
        found = calls.Calls(copies)
        self._uncalled = {
            f"outputs of {path or 'the module'}": "it cannot be copied, and a call may change it"
            for path in modules
            if path not in copies
        }
        self._uncalled.update(found.unchecked)
        try:  # the search may have left a state behind that its calls rely on
            calls.outputs_for(calls.copies_of(modules), found.inputs)
        except Exception as error:
            self._uncalled["outputs"] = f"derived inputs do not suit it ({describe_error(error)})"
            return None
        return found.inputs or None

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        modules = components.modules_in(model)
        if inputs is None or not modules:
            return {}
        if type(self).inputs is not TorchCase.inputs:
            inputs = calls.for_each(modules, inputs)
        return calls.outputs_for({**modules, **calls.copies_of(modules)}, inputs)

    def unchecked(self, model: Any) -> Mapping[str, str]:
        not_kept = {
            "gradients, strides and optimizers' defaults": "a state dict does not keep them"
        }
        return {**self._uncalled, **not_kept}
