"""A user's HER agent from before 1.1, and HER's replay buffer from before 2.0."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from crossload.libraries.sb3.loading import old_her, old_her_buffer
from crossload.libraries.sb3.loading.moved_names import resolve
from crossload.libraries.sb3.stand_in import sample_observations, stand_in_env
from crossload.libraries.sb3.user_files import Algorithm, ReplayBuffer
from crossload.plugin import Contents, SavedFile
from crossload.portable.formats.saved import open_saved

_STEP_ATTRIBUTES = ("_buffer", "episode_lengths", "info_buffer", "env")
#: The old layout inherits these arrays and leaves them blank. The new one keeps its steps there.
_STEP_ARRAYS = ("observations", "next_observations", "actions", "rewards", "dones")
_BATCH = 8


class OldHer(Algorithm):
    """Its copy is the algorithm that was inside it."""

    #: The HER object around the model, in a release that has one.
    _her: Any = None

    def load(self, path: Path) -> Any:
        from stable_baselines3.common.save_util import load_from_zip_file

        with open_saved(path) as file:
            module, name = file.class_name().split(":")
        if f"{module}:{name}" != old_her.OLD_HER:  # the copy
            env = self._stand_in(load_from_zip_file(str(path), device="cpu")[0])
            return resolve(module, name, {}).load(str(path), env=env, device="cpu")
        her = resolve(module, name, {})
        if not hasattr(her, "load"):
            her()  # since 1.1 it is a stub, which raises an error that says so
        env = self._stand_in(load_from_zip_file(str(path), device="cpu")[0])
        self._her = her.load(str(path), env=env, device="cpu")
        return self._her.model

    def _stand_in(self, data: Mapping[str, Any]) -> Any:
        self._space = old_her.goal_space(data)
        return stand_in_env(self._space, data["action_space"])

    def inputs(self, model: Any) -> Any:
        return sample_observations(self._space)

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        if self._her:
            wrappers = "stable_baselines3.common.vec_env.obs_dict_wrapper"
            inputs = resolve(wrappers, "ObsDictWrapper", {}).convert_dict(inputs)
        return super().outputs(model, inputs)

    def parameters(self, model: Any) -> Mapping[str, Any]:
        """A first layer's columns go by the name of their input, and so match wherever they are."""
        order = old_her.OLD_ORDER if self._her else list(model.observation_space.spaces)
        layers = old_her.first_layers(model.policy.state_dict())
        found = {}
        for name, value in super().parameters(model).items():
            if value.dim() == 2 and any(f".{layer}." in f"{name}." for layer in layers):
                parts = old_her.columns(value.detach(), self._space, order).items()
                found.update(
                    {f"{name}[{key}]": part.clone() for key, part in parts if part.numel()}
                )
            else:
                found[name] = value
        return dict(sorted(found.items()))

    def stored_contents(self, file: SavedFile) -> Contents:
        """Less the first layers and the moments, which a conversion changes in shape."""
        fields, tensors, unread = super().stored_contents(file)
        layers = old_her.first_layers([name[len("policy.") :] for name in tensors])
        left_out = ("optimizer.", *layers)
        kept = {n: v for n, v in tensors.items() if not any(part in n for part in left_out)}
        reason = "a conversion moves their columns"
        return Contents(fields, kept, {**unread, "first layers and optimizers": reason})

    def _in_file(self, name: str) -> bool:
        return name == "replay_buffer_kwargs" or super()._in_file(name)

    def _learn(self, model: Any, steps: int) -> None:
        if self._her:
            self._her.verbose, self._her.tensorboard_log = 0, None
        (self._her or model).learn(steps)

    def _training_env(self, model: Any) -> Any:
        return model.env


class OldHerBuffer(ReplayBuffer):
    """It is described by its steps, oldest first, which are the same in either layout."""

    def parameters(self, model: Any) -> Mapping[str, Any]:
        arrays = _steps(model)[0].items()
        return {name: array.astype("float64").ravel() for name, array in arrays}

    def fields(self, model: Any) -> Mapping[str, Any]:
        _, lengths, infos = _steps(model)
        kept = (
            name for name in self._stored_names() if name not in (*_STEP_ATTRIBUTES, *_STEP_ARRAYS)
        )
        settings = {name: vars(model)[name] for name in kept if name in vars(model)}
        return {**settings, "(episode lengths)": lengths, "(infos)": infos}

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        """The two layouts draw other steps from one seed."""
        arrays, lengths, _ = _steps(model)
        if not lengths:
            return {}
        batch = model.sample(_BATCH, None)
        drawn = batch.observations["observation"].numpy().astype("float32")
        stored = {step.tobytes() for step in arrays["observations.observation"].astype("float32")}
        return {"samples are stored steps": [step.tobytes() in stored for step in drawn]}


def _steps(buffer: Any) -> tuple[dict[str, Any], list[int], list[Any]]:
    if old_her_buffer.MARKER in vars(buffer):
        return old_her_buffer.stored_steps(vars(buffer))
    count = buffer.size()
    arrays = {name: array[:count] for name, array in old_her_buffer.todays_arrays(buffer).items()}
    starts = sorted({int(start) for start in buffer.ep_start[buffer.ep_length > 0]})
    return arrays, [int(buffer.ep_length[at, 0]) for at in starts], list(buffer.infos[:count, 0])
