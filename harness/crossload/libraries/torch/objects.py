"""torch's modules inside a plain pickle or a joblib file."""

from __future__ import annotations

from typing import Any, Mapping

from crossload.libraries.torch import calls
from crossload.libraries.torch.cases import TorchCase
from crossload.libraries.torch.components import components_of
from crossload.libraries.torch.state import split_state
from crossload.plugin import NoInputs, Objects, Rows, arrays
from crossload.portable.errors import describe_error
from crossload.portable.objects import is_missing_state
from crossload.portable.snapshot.attributes import Cached
from crossload.portable.snapshot.component_fields import as_fields


class TorchObjects(Objects):
    def warm_up(self) -> None:
        TorchCase.warm_up()

    def is_model(self, value: Any) -> bool:
        import torch

        return isinstance(value, torch.nn.Module)

    def children(self, value: Any) -> Mapping[Any, Any] | None:
        import torch

        if not isinstance(value, (torch.nn.Module, torch.optim.Optimizer)):
            return None
        tensors, others = split_state(value)
        attributes = {
            name: item.value if isinstance(item, Cached) and arrays.is_array(item.value) else item
            for name, item in as_fields(components_of(value)).items()
        }
        return {**tensors, **attributes, **others}

    def inputs(self, model: Any, rows: Rows | None) -> Any:
        copies = calls.copies_of({"": model})
        if not copies:
            raise NoInputs("it cannot be copied, and a call may change it")
        found = calls.Calls(copies, rows)
        for error in filter(is_missing_state, found.errors):
            raise NoInputs(describe_error(error)) from error
        found.report()
        return found.inputs

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        return calls.outputs_for({"": model, **calls.copies_of({"": model})}, inputs)
