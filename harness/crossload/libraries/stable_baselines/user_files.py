"""A user's agent of stable-baselines."""

from __future__ import annotations

from typing import Any, Sequence

from crossload.libraries.sb3.user_files import Agent
from crossload.libraries.stable_baselines.cases import StableBaselinesCase
from crossload.libraries.stable_baselines.loading import variables_of
from crossload.libraries.stable_baselines.variables import is_unnamed
from crossload.plugin import Case, Contents


class Algorithm(Agent, StableBaselinesCase):
    resume = Case.resume  # it has no environment to train in

    def make_env(self) -> Any:
        return None

    def loads_as_stored(self, name: str) -> bool:
        return True

    def loaded_contents(
        self, model: Any, fields: Sequence[str], tensors: Sequence[str]
    ) -> Contents:
        variables = variables_of(model)
        names = tensors if is_unnamed(dict.fromkeys(tensors)) else variables
        values = model.sess.run(list(variables.values()))
        return Contents(super().loaded_contents(model, fields, ()).fields, dict(zip(names, values)))
