"""A program of `torch.export`, which is what MLflow saves a torch module as by default."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any, Mapping, Sequence

from crossload.plugin import Case, Change, Migrated, MigrationOptions
from crossload.portable.pickled.answers import parts_of_answer
from crossload.portable.rows import unsuitable_on_error

_CALLS = 8


class ExportedCase(Case):
    requires: Sequence[str] = ("torch>=2.4", "numpy")

    @classmethod
    def warm_up(cls) -> None:
        importlib.import_module("torch.export")

    def load(self, path: Path) -> Any:
        return importlib.import_module("torch.export").load(str(path))

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return dict(sorted({**model.state_dict, **model.constants}.items()))

    def fields(self, model: Any) -> Mapping[str, Any]:
        return {"inputs": len(model.graph_signature.user_inputs)}

    def inputs(self, model: Any) -> Any:
        """Return a list of calls. It was traced on an example, and may take only such shapes."""
        import torch

        examples = list(model.example_inputs[0])
        if self.given_rows:
            rows = torch.from_numpy(self.given_rows.array()).to(examples[0].dtype)
            with unsuitable_on_error():
                calls = [[rows.reshape(len(rows), *examples[0].shape[1:])]]
                self.outputs(model, calls)
            return calls

        def near(one: Any) -> Any:
            is_float = one.is_floating_point()
            return (
                one + torch.randn_like(one)
                if is_float
                else one.flatten()[torch.randperm(one.numel())].reshape(one.shape)
            )

        return [examples, *(list(map(near, examples)) for _ in range(_CALLS))]

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        import torch

        module = model.module()
        with torch.no_grad():
            answers = [dict(parts_of_answer("forward", module(*call))) for call in inputs]
        return {
            name: torch.cat([torch.atleast_1d(one[name]) for one in answers]) for name in answers[0]
        }

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        importlib.import_module("torch.export").save(self.load(source), str(target))
        return Migrated([Change("the exported program: stored in the reader's format")])
