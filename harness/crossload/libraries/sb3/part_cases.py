"""Adapters for what stable-baselines3 saves separately: statistics, buffers and policies."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

import crossload
from crossload.libraries.sb3.cases import SB3Base, normalize_net_arch, policy_outputs, state_of
from crossload.libraries.sb3.components import policy_components
from crossload.libraries.sb3.stand_in import as_vector
from crossload.libraries.torch.state import split_state
from crossload.plugin import Case
from crossload.portable.snapshot.attributes import Component
from crossload.portable.snapshot.flatten import flatten


class SB3PolicyCase(SB3Base):
    """A policy, saved with `policy.save` and without its algorithm or its optimizer."""

    suffix = ".pth"

    def load(self, path: Path) -> Any:
        return self.model_class().load(str(path), device="cpu")

    def load_with_tolerant(self, path: Path) -> Any:
        return self.converted(path)

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return state_of(model, model)[0]

    def fields(self, model: Any) -> Mapping[str, Any]:
        settings = model._get_constructor_parameters()
        del settings["lr_schedule"]  # a placeholder that the library makes up when it saves
        if settings.get("sde_net_arch", 0) is None:  # unused, and later removed
            del settings["sde_net_arch"]
        return {**normalize_net_arch(settings), **state_of(model, model)[1]}

    def components(self, model: Any) -> Mapping[str, Component]:
        return policy_components(model, "")

    def unchecked(self, model: Any) -> Mapping[str, str]:
        return {"the optimizer, lr_schedule, and train or eval mode": "`save` leaves them out"}

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        return policy_outputs(model, inputs)


class SB3VecNormalizeCase(SB3Base):
    """A `VecNormalize`, loaded around the environment that `make_env` gives."""

    suffix = ".pkl"
    try_calling = Case.try_calling  # it has no `predict`
    #: They belong to the wrapped environment, which is not saved.
    _NOT_SAVED = ("venv", "class_attributes", "returns", "ret")

    def load(self, path: Path) -> Any:
        return self.model_class().load(str(path), as_vector(self.make_env()))

    def load_with_tolerant(self, path: Path) -> Any:
        return crossload.load(path, env=self.make_env())

    def parameters(self, model: Any) -> Mapping[str, Any]:
        import numpy

        observed = getattr(model, "obs_rms", None) or {}
        statistics = {"ret_rms": model.ret_rms}
        if isinstance(observed, dict):
            statistics.update({f"obs_rms.{key}": value for key, value in observed.items()})
        else:
            statistics["obs_rms"] = observed
        return {
            f"{name}.{moment}": numpy.asarray(getattr(running, moment))
            for name, running in statistics.items()
            for moment in ("mean", "var", "count")
        }

    def fields(self, model: Any) -> Mapping[str, Any]:
        left_out = (*self._NOT_SAVED, "obs_rms", "ret_rms")
        return {name: value for name, value in vars(model).items() if name not in left_out}

    def unchecked(self, model: Any) -> Mapping[str, str]:
        return {"the wrapped environment and its running returns": "`save` leaves them out"}

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        import numpy

        normalised = model.normalize_obs(inputs)
        parts = normalised if isinstance(normalised, dict) else {"": normalised}
        rewards = model.normalize_reward(numpy.linspace(-20, 20, 9))
        return {
            **{f"observations.{key}".rstrip("."): v for key, v in parts.items()},
            "rewards": rewards,
        }

    def resume(self, model: Any) -> None:
        import numpy

        was_training, model.training = model.training, True
        model.reset()
        for _ in range(3):
            model.step(numpy.array([model.action_space.sample() for _ in range(model.num_envs)]))
        model.training = was_training


class SB3ReplayBufferCase(SB3Base):
    """A replay buffer, pickled as `save_replay_buffer` and `load_replay_buffer` do it."""

    suffix = ".pkl"
    try_calling = Case.try_calling  # it has no `predict`

    def save(self, model: Any, path: Path) -> None:
        from stable_baselines3.common.save_util import save_to_pkl

        save_to_pkl(str(path), model)

    def load(self, path: Path) -> Any:
        from stable_baselines3.common.save_util import load_from_pkl

        return load_from_pkl(str(path))

    def load_with_tolerant(self, path: Path) -> Any:
        return crossload.load(path)

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return {name: value for name, value in _attributes(model).items() if _is_numeric(value)}

    def fields(self, model: Any) -> Mapping[str, Any]:
        found = _attributes(model)
        found.pop("env", None)  # HER's buffer drops it when it is saved
        return {name: value for name, value in found.items() if not _is_numeric(value)}

    def inputs(self, model: Any) -> Any:
        return None

    def model_paths(self, model: Any) -> Sequence[str]:
        return []

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        # The worker seeds numpy first, so both sides draw the same rows.
        return split_state(dict(model.sample(8, None)._asdict()))[0]


def _attributes(buffer: Any) -> dict[str, Any]:
    def children(value: Any) -> Any:
        if value is buffer:
            return sorted(vars(buffer).items())
        is_table = isinstance(value, dict) and value and all(map(_is_numeric, value.values()))
        return value.items() if is_table else None

    return dict(flatten(buffer, children))


def _is_numeric(value: Any) -> bool:
    import numpy

    return isinstance(value, numpy.ndarray) and not value.dtype.hasobject
