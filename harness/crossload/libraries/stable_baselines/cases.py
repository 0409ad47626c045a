"""stable-baselines, the TensorFlow 1 library."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any, Mapping, Sequence

import crossload
from crossload.libraries.sb3.cases import AgentCase
from crossload.libraries.stable_baselines.loading import variables_of
from crossload.libraries.stable_baselines.variables import is_unnamed
from crossload.plugin import Contents, SavedFile
from crossload.portable.contents import stored_in


class StableBaselinesCase(AgentCase):
    """An algorithm of stable-baselines 2. Write `build`, and give `env_id` or `make_env`."""

    requires: Sequence[str] = ("stable-baselines",)
    suffix = ".pkl"  # each release keeps the ending that it is given, and tells by the content
    #: The class of DDPG's replay memory, which is not saved. No release since 2.6 uses the field.
    reset_fields: Sequence[str] = ("memory_policy",)
    #: 2.5.1 gave the last layer of DDPG's critic a name of its own.
    renames: Mapping[str, str] = {
        f"{net}/qf/qf/{part}:0": f"{net}/qf/qf_output/{part}:0"
        for net in ("model", "target")
        for part in ("kernel", "bias")
    }
    resume_steps = 32

    @classmethod
    def warm_up(cls) -> None:
        importlib.import_module("stable_baselines")

    def remember(self, model: Any) -> Mapping[str, Any]:
        return {**super().remember(model), "fields": list(_about_to_be_saved(model))}

    def make_env(self) -> Any:
        return None if self.user_file else super().make_env()

    def load(self, path: Path) -> Any:
        return self.model_class().load(str(path), env=self.make_env())

    def load_with_tolerant(self, path: Path) -> Any:
        return crossload.load(path, env=self.make_env())

    def parameters(self, model: Any) -> Mapping[str, Any]:
        # From the graph, not from what the library saves: that is where statistics went missing.
        variables = variables_of(model)
        return dict(zip(variables, model.sess.run(list(variables.values()))))

    def saved_names(self, model: Any) -> Sequence[str]:
        if hasattr(model, "get_parameter_list"):
            return [variable.name for variable in model.get_parameter_list()]
        groups = ("params", "target_params", "obs_rms_params", "ret_rms_params")
        return [variable.name for group in groups for variable in getattr(model, group, None) or ()]

    def fields(self, model: Any) -> Mapping[str, Any]:
        found = {**vars(model), **_about_to_be_saved(model)}
        return {name: found[name] for name in self.remembered["fields"] if name in found}

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        return {"actions": model.predict(inputs, deterministic=True)[0]}

    def resume(self, model: Any) -> None:
        model.learn(self.resume_steps)

    def can_resume(self, model: Any) -> bool:
        return not self.user_file  # that has no environment to train in

    def stored_contents(self, file: SavedFile) -> Contents:
        return stored_in(file, lambda name: True)

    def loaded_contents(self, model: Any, stored: Contents) -> Contents:
        variables = variables_of(model)
        names = stored.tensors if is_unnamed(dict(stored.tensors)) else variables
        values = model.sess.run(list(variables.values()))
        fields = super().loaded_contents(model, stored._replace(tensors={})).fields
        return Contents(fields, dict(zip(names, values)))


def _about_to_be_saved(model: Any) -> dict[str, Any]:
    """Each `save` spells its fields out and hands them on; they are listed nowhere else."""
    fields: dict[str, Any] = {}
    model._save_to_file = lambda path, data, **_: fields.update(data)
    try:
        model.save(None)
    finally:
        del model._save_to_file
    return fields
