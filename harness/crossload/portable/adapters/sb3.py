"""stable-baselines3 and sb3-contrib."""

from __future__ import annotations

import base64
import importlib
import json
import re
import sys
import zipfile
from pathlib import Path
from typing import Any, Mapping, Sequence

from crossload.portable.adapters.gym import gym_module
from crossload.portable.adapters.torch import TorchCase, split_state
from crossload.portable.case import Case, CaseError
from crossload.portable.files.bytecode import holds_code
from crossload.portable.files.saved import open_saved
from crossload.portable.loading.api import load
from crossload.portable.loading.reviving import PYTHON
from crossload.portable.migrating.rewriting import rewrite
from crossload.portable.migrating.sampling import sample
from crossload.portable.migrating.stand_in import sample_observations


class SB3Base(Case):
    """What all of stable-baselines3's kinds of file have in common."""

    requires: Sequence[str] = ("stable-baselines3",)
    env_id: str | None = None

    @classmethod
    def warm_up(cls) -> None:
        importlib.import_module("stable_baselines3")
        TorchCase.warm_up()

    def make_env(self) -> Any:
        if self.env_id is None:
            raise CaseError(f"give {type(self).__name__} an `env_id` or a `make_env` method")
        return gym_module().make(self.env_id)

    def remember(self, model: Any) -> Mapping[str, Any]:
        # The file does not say which algorithm wrote it.
        name, module = type(model).__name__, type(model).__module__
        package = module.partition(".")[0]
        exported = getattr(sys.modules[package], name, None) is type(model)
        schedules = {
            field: sample(value)
            for field, value in vars(model).items()
            if _is_schedule(field, value)
        }
        return {"class": f"{package if exported else module}:{name}", "schedules": schedules}

    def model_class(self) -> Any:
        """The class of the model that the writer built."""
        module, name = self.remembered["class"].split(":")
        return getattr(importlib.import_module(module), name)

    def save(self, model: Any, path: Path) -> None:
        model.save(str(path))

    def migrated(self, path: Path) -> Path:
        """A copy as `crossload migrate` writes it."""
        copy = path.with_name(f"migrated{path.suffix}")
        rewrite(path, copy, self.remembered["schedules"])
        return copy

    def inputs(self, model: Any) -> Any:
        return sample_observations(model.observation_space)


class SB3Case(SB3Base):
    """An algorithm, saved with its `save` and loaded, with an environment, by its `load`.

    Write `build`, and give `env_id` or `make_env`.
    """

    suffix = ".zip"
    #: `load` forgets the last observation so that the new environment gets reset.
    reset_fields: Sequence[str] = ("_last_obs", "_last_lstm_states")
    #: How long `resume` trains.
    resume_steps = 8

    def load(self, path: Path) -> Any:
        return self.model_class().load(str(path), env=self.make_env(), device="cpu")

    def remember(self, model: Any) -> Mapping[str, Any]:
        layers = model.policy_kwargs.get("net_arch")
        extractor = getattr(model.policy, "mlp_extractor", None)
        is_plain = isinstance(layers, list) and all(type(size) is int for size in layers)
        is_for_each = is_plain and extractor is not None and not hasattr(extractor, "shared_net")
        return {**super().remember(model), **({"each_head": layers} if is_for_each else {})}

    def load_with_tolerant(self, path: Path) -> Any:
        return load(path, env=self.make_env(), device="cpu")

    def load_with_migrated(self, path: Path) -> Any:
        return self.load(self.migrated(path))

    def load_with_custom_objects(self, path: Path) -> Any:
        """The library's load, given a newly built model's value for each field that fails."""
        failing = _failing_fields(path)
        known_good = vars(self.build()) if failing else {}
        custom = {name: known_good.get(name) for name in failing}
        return self.model_class().load(
            str(path), env=self.make_env(), device="cpu", custom_objects=custom
        )

    def load_with_parameters(self, path: Path) -> Any:
        model = self.build()
        # Built with the same seed, it may have the saved weights already, and prove nothing.
        for tensor in split_state(_torch_parts(model))[0].values():
            tensor.data.fill_(7)
        model.set_parameters(str(path), device="cpu")
        return model

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return state_of(_torch_parts(model), model.policy)[0]

    def fields(self, model: Any) -> Mapping[str, Any]:
        layers = state_of(_torch_parts(model), model.policy)[1]
        return {
            **_saved_attributes(model),
            **layers,
            "policy_kwargs": in_one_form(model.policy_kwargs, self.remembered.get("each_head")),
        }

    def defaults(self, model: Any) -> Mapping[str, Any]:
        found = {**super().defaults(model), "policy_kwargs": {}}
        if "learning_rate" in found:
            found["lr_schedule"] = found["learning_rate"]
        return found

    def stored_fields(self, model: Any) -> Mapping[str, Any]:
        return _saved_attributes(model)

    def read_fields(self, path: Path) -> Mapping[str, Any]:
        from stable_baselines3.common.save_util import load_from_zip_file

        fields: Mapping[str, Any] = load_from_zip_file(str(path), device="cpu")[0]
        return fields

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        return policy_outputs(model.policy, inputs)

    def resume(self, model: Any) -> None:
        model._last_obs = (
            None  # as `load` does since 1.3; before, it stepped an unready environment
        )
        model.learn(self.resume_steps, reset_num_timesteps=False)


def state_of(parts: Any, policy: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The tensors and the layers' settings, less what releases changed to no effect."""
    # 1.7 gave the features extractor two more names.
    names = ("pi_features_extractor", "vf_features_extractor")
    aliases = [
        n for n in names if getattr(policy, n, 0) is getattr(policy, "features_extractor", 1)
    ]

    def counts(name: str) -> bool:
        # Until 2.4, DQN's optimizer also listed the target network, which it never moves.
        return not re.search(r"\.groups\.\d+\.size$", name) and not {*name.split(".")[:2]} & {
            *aliases
        }

    tensors, settings = (
        {n: v for n, v in side.items() if counts(n)} for side in split_state(parts)
    )
    return tensors, settings


def _is_schedule(field: str, value: Any) -> bool:
    return field in (
        "learning_rate",
        "clip_range",
        "clip_range_vf",
        "delta_std_schedule",
    ) and callable(value)


def in_one_form(arguments: Mapping[str, Any], each_head: Any = None) -> dict[str, Any]:
    """Before 1.8, `net_arch={"pi": ..., "vf": ...}` had to stand alone in a list.

    Since then a plain list is short for the same layers in each head; `each_head` is the writer's.
    """
    layers = arguments.get("net_arch")
    if isinstance(layers, list) and len(layers) == 1 and isinstance(layers[0], dict):
        layers = layers[0]
    if each_head is not None and layers == {"pi": each_head, "vf": each_head}:
        layers = each_head
    return {**arguments, "net_arch": layers} if "net_arch" in arguments else dict(arguments)


def _failing_fields(path: Path) -> list[str]:
    """Those that the library cannot unpickle, or would unpickle into another Python's bytecode."""
    import cloudpickle

    with zipfile.ZipFile(path) as archive:
        stored = json.loads(archive.read("data"))
    failing = []
    with open_saved(path) as file:
        is_foreign = not file.versions.get("python", "").startswith(f"{PYTHON}.")
        for name, item in stored.items():
            try:
                if isinstance(item, dict) and ":serialized:" in item:
                    if is_foreign and holds_code(file.fields[name].graph()):
                        failing.append(name)
                    else:
                        cloudpickle.loads(base64.b64decode(item[":serialized:"]))
            except Exception:
                failing.append(name)
    return failing


def policy_outputs(policy: Any, observations: Any) -> dict[str, Any]:
    """The actions, and the values behind them, which move long before a discrete action does."""
    import torch

    outputs = {"actions": policy.predict(observations, deterministic=True)[0]}
    if isinstance(observations, dict):
        batch: Any = {key: torch.as_tensor(part) for key, part in observations.items()}
    else:
        batch = torch.as_tensor(observations)
    with torch.no_grad():
        if hasattr(policy, "q_net"):
            outputs["q_values"] = policy.q_net(batch)
        elif hasattr(policy, "quantile_net"):
            outputs["quantiles"] = policy.quantile_net(batch)
        elif hasattr(policy, "critic") and not hasattr(policy, "lstm_actor"):
            values = policy.critic(batch, torch.as_tensor(outputs["actions"]).float())
            outputs["q_values"] = values if torch.is_tensor(values) else torch.cat(values, dim=1)
        elif hasattr(policy, "value_net") and not hasattr(policy, "lstm_actor"):
            _, outputs["values"], outputs["log_probabilities"] = policy(batch, deterministic=True)
    return outputs


def _torch_parts(model: Any) -> dict[str, Any]:
    state_dicts, variables = model._get_torch_save_params()
    parts = {}
    for name in [*state_dicts, *(variables or ())]:
        part = model
        for attribute in name.split("."):
            part = getattr(part, attribute)
        parts[name] = part
    return parts


def _saved_attributes(model: Any) -> dict[str, Any]:
    left_out = {*model._excluded_save_params(), *(n.split(".")[0] for n in _torch_parts(model))}
    return {name: value for name, value in vars(model).items() if name not in left_out}
