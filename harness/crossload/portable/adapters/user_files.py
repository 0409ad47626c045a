"""People's own files as cases. To build one is to load it, in the environment that wrote it."""

from __future__ import annotations

import sys
import warnings
from pathlib import Path
from typing import Any, Mapping, Sequence

from crossload.portable.adapters.legacy import StableBaselinesCase
from crossload.portable.adapters.sb3 import SB3Case
from crossload.portable.adapters.sb3_parts import (
    SB3PolicyCase,
    SB3ReplayBufferCase,
    SB3VecNormalizeCase,
)
from crossload.portable.adapters.sb3_views import by_meaning, with_own_heads
from crossload.portable.adapters.sklearn import SklearnCase
from crossload.portable.adapters.torch import TorchCase, in_double_precision
from crossload.portable.arrays import same_bytes
from crossload.portable.case import Case
from crossload.portable.files import containers
from crossload.portable.files.parameters import load_parameters
from crossload.portable.migrating.rewriting import rewrite
from crossload.portable.migrating.stand_in import EPISODE_STEPS, stand_in_env


class UserFile(Case):
    """The controller gives `settings`; it has what it read from the file without running it."""

    settings: dict[str, Any]
    #: A stand-in environment gives no two versions the same steps, so chance decides what moves.
    compares_movement = False

    def configure(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.remembered = {"class": settings["class"]}
        self.reset_fields = [*self.reset_fields, *settings.get("restated", ())]
        self.changed_fields = settings.get("changed", ())
        sys.path += settings["paths"]

    def build(self) -> Any:
        self._copy = Path(f"original{self.suffix}").absolute()
        containers.write_clean_copy(self.settings["source"], self._copy)
        with warnings.catch_warnings():
            # What is dropped with a warning would be missing from the reference too.
            warnings.filterwarnings("error", message=".*(Could not deserialize|unpickle estimator)")
            model = self.load(self._copy)
        self.check_against_file(model)
        return model

    def check_against_file(self, model: Any) -> None:
        """Raise where this environment did not give back what the file holds."""

    def save(self, model: Any, path: Path) -> None:
        self._copy.rename(path)

    def remember(self, model: Any) -> Mapping[str, Any]:
        return {**super().remember(model), **self.remembered}

    def migrate(self, source: Path, target: Path) -> dict[str, Any]:
        samples = self.remembered.get("schedules", {})
        changes, advice = rewrite(source, target, samples, **self.settings["migration"])
        return {"changes": [change._asdict() for change in changes], "advice": advice}

    def _in_file(self, name: str) -> bool:
        return name.split(".")[0] in self.settings["fields"]


class Algorithm(UserFile, SB3Case):
    #: ARS.load makes up a new centre for its search, in every release.
    reset_fields: Sequence[str] = (*SB3Case.reset_fields, "weights")

    def load(self, path: Path) -> Any:
        env = None
        if self.settings["needs_env"]:
            from stable_baselines3.common.save_util import load_from_zip_file

            data = load_from_zip_file(str(path), device="cpu")[0]
            env = stand_in_env(data["observation_space"], data["action_space"], data["n_envs"])
        return self.model_class().load(str(path), env=env, device="cpu")

    def check_against_file(self, model: Any) -> None:
        loaded = {f"policy.{key}": value for key, value in model.policy.state_dict().items()}
        for name, saved in load_parameters(self._copy).items():
            if name.startswith("policy.") and not same_bytes(loaded[name], saved, name):
                raise ValueError(f"{name} did not come back as the file has it")

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return dict(sorted(with_own_heads(super().parameters(model), model).items()))

    def fields(self, model: Any) -> Mapping[str, Any]:
        found = super().fields(model)
        # The reference's library may be later than the file, and have made some fields up.
        own = {name: v for name, v in found.items() if "." in name or self._in_file(name)}
        return with_own_heads(by_meaning(own), model)

    def stored_fields(self, model: Any) -> Mapping[str, Any]:
        return {}  # users ask about the model that they get

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        with in_double_precision(model.policy):
            return super().outputs(model, inputs)

    def resume(self, model: Any) -> None:
        """Its own settings could take minutes for one update."""
        model.env = stand_in_env(model.observation_space, model.action_space, model.n_envs)
        steps = 2 * EPISODE_STEPS
        small = {"verbose": 0, "tensorboard_log": None, "_last_obs": None, "n_epochs": 1}
        small.update(
            {
                "learning_starts": 0,
                "gradient_steps": 1,
                "batch_size": steps,
                "n_delta": 2,
                "n_top": 2,
            }
        )
        vars(model).update({name: value for name, value in small.items() if name in vars(model)})
        if hasattr(model, "rollout_buffer"):
            model.n_steps = model.rollout_buffer.buffer_size = steps
            model.batch_size = steps * model.n_envs
            if hasattr(model.rollout_buffer, "hidden_state_shape"):
                model.rollout_buffer.hidden_state_shape = (
                    steps,
                    *model.rollout_buffer.hidden_state_shape[1:],
                )
        if hasattr(model, "train_freq"):
            model.train_freq = steps
            model._convert_train_freq()
        if hasattr(model, "pop_size"):
            model.pop_size = 2 * model.n_delta
        model.learn(2 * steps * model.n_envs * (3 if hasattr(model, "pop_size") else 1))


class Policy(UserFile, SB3PolicyCase):
    def parameters(self, model: Any) -> Mapping[str, Any]:
        return dict(sorted(with_own_heads(super().parameters(model), model).items()))

    def fields(self, model: Any) -> Mapping[str, Any]:
        return with_own_heads(by_meaning(super().fields(model)), model)

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        with in_double_precision(model):
            return super().outputs(model, inputs)


class VecNormalize(UserFile, SB3VecNormalizeCase):
    def load(self, path: Path) -> Any:
        import pickle

        bare = pickle.loads(path.read_bytes())
        env = stand_in_env(bare.observation_space, bare.action_space, bare.num_envs)
        return self.model_class().load(str(path), env)

    def fields(self, model: Any) -> Mapping[str, Any]:
        return {name: value for name, value in super().fields(model).items() if self._in_file(name)}


class ReplayBuffer(UserFile, SB3ReplayBufferCase):
    reset_fields: Sequence[str] = ("device",)

    def load(self, path: Path) -> Any:
        buffer = super().load(path)
        buffer.device = "cpu"
        if hasattr(buffer, "set_env"):
            buffer.set_env(
                stand_in_env(buffer.observation_space, buffer.action_space, buffer.n_envs)
            )
        return buffer

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        return super().outputs(model, inputs) if model.size() else {}


class Legacy(UserFile, StableBaselinesCase):
    resume = Case.resume  # it has no environment to train in

    def make_env(self) -> Any:
        return None


class Checkpoint(UserFile, TorchCase):
    def load(self, path: Path) -> Any:
        import torch

        return torch.load(str(path), map_location="cpu")

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return dict(sorted(super().parameters(model).items()))


class Estimator(UserFile, SklearnCase):
    def inputs(self, model: Any) -> Any:
        return super().inputs(model) if hasattr(model, "n_features_in_") else None

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        return {} if inputs is None else super().outputs(model, inputs)
