"""stable-baselines3 and sb3-contrib."""

from __future__ import annotations

import base64
import importlib
import json
import re
import sys
import warnings
import zipfile
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from crossload.libraries.gym.cases import gym_module
from crossload.libraries.sb3.components import algorithm_components
from crossload.libraries.sb3.episodes import EPISODE, Episode, why_not_repeatable
from crossload.libraries.sb3.formats import REBUILT_FIELDS
from crossload.libraries.sb3.migration.sampling import sample
from crossload.libraries.sb3.stand_in import sample_observations
from crossload.libraries.torch.cases import TorchCase
from crossload.libraries.torch.state import split_state
from crossload.plugin import (
    Case,
    CaseError,
    Contents,
    Migrated,
    MigrationOptions,
    NotMigratable,
    SavedFile,
)
from crossload.portable.contents import stored_in
from crossload.portable.errors import LoadError
from crossload.portable.formats import bytecode
from crossload.portable.formats.saved import open_saved
from crossload.portable.protocol import PYTHON
from crossload.portable.snapshot.attributes import Component
from crossload.portable.uses import Use, doing


class AgentCase(Case):
    """What the adapters of stable-baselines and stable-baselines3 share."""

    schedule_fields: Sequence[str] = ("learning_rate", "clip*range*", "*_schedule")
    env_id: str | None = None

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
        """Return the class of the model that the writer built."""
        module, name = self.remembered["class"].split(":")
        return getattr(importlib.import_module(module), name)

    def save(self, model: Any, path: Path) -> None:
        model.save(str(path))

    def inputs(self, model: Any) -> Any:
        return sample_observations(model.observation_space)

    def try_calling(self, model: Any) -> None:
        """Its inputs come from its own observation space, so they suit it."""
        try:
            observations = self.inputs(model)
        except Exception:
            return  # a space that crossload cannot sample
        model.predict(observations, deterministic=True)


class SB3Base(AgentCase):
    """Base class of the stable-baselines3 adapters."""

    requires: Sequence[str] = ("stable-baselines3",)
    load_with_migrated = Case.migrate_and_load

    @classmethod
    def warm_up(cls) -> None:
        importlib.import_module("stable_baselines3")
        importlib.import_module("crossload.libraries.sb3.migration.rewriting")  # for the fallbacks
        TorchCase.warm_up()

    def load_original(self, path: Path) -> Any:
        with warnings.catch_warnings():
            lossy = rf".*Could not deserialize(?! object ({'|'.join(REBUILT_FIELDS)})\.)"
            warnings.filterwarnings("error", message=lossy)
            return self.load(path)

    def uses(self, model: Any, may_train: bool) -> Iterator[Use]:
        yield doing("saving it again", self.save, model, Path(f"saved again{self.suffix}"))

    def converted(self, path: Path, env: Any = None) -> Any:
        """Return what `crossload.load` does, and declare the changes that it made."""
        from crossload.libraries.sb3.loading.api import load_with_changes

        model, self.declared_changes = load_with_changes(path, env=env, device="cpu")
        return model

    def stored_contents(self, file: SavedFile) -> Contents:
        # An optimizer's step count is a number in one torch release and a tensor in another.
        return stored_in(file, lambda name: not name.endswith(".step"))

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        from crossload.libraries.sb3.migration.rewriting import explain_refusal, rewrite

        hints = self.user_file.path.parts[:-4:-1] if self.user_file else ()
        try:
            return rewrite(source, target, self.remembered.get("schedules", {}), options, hints)
        except LoadError as error:
            if not self.user_file:
                raise  # it names the fields, and a cell's verdict rests on that
            raise NotMigratable(*explain_refusal(error, source)) from None


class SB3Case(SB3Base):
    """An algorithm, saved with its `save` and loaded, with an environment, by its `load`.

    Write `build`, and give `env_id` or `make_env`.
    """

    suffix = ".zip"
    #: `load` forgets the last observation so that the new environment gets reset.
    reset_fields: Sequence[str] = ("_last_obs", "_last_lstm_states")
    #: How long `resume` trains.
    resume_steps = 8
    #: How many steps of a seeded episode in the task are compared; 0 for none.
    episode_steps = 8

    def load(self, path: Path) -> Any:
        return self.model_class().load(str(path), env=self.make_env(), device="cpu")

    def remember(self, model: Any) -> Mapping[str, Any]:
        layers = model.policy_kwargs.get("net_arch")
        extractor = getattr(model.policy, "mlp_extractor", None)
        is_plain = isinstance(layers, list) and all(type(size) is int for size in layers)
        is_for_each = is_plain and extractor is not None and not hasattr(extractor, "shared_net")
        return {
            **super().remember(model),
            **({"each_head": layers} if is_for_each else {}),
            EPISODE: self._plan_episode(model),
        }

    def _plan_episode(self, model: Any) -> dict[str, Any]:
        if self.env_id is None and type(self).make_env is SB3Base.make_env:
            return {"problem": "the agent's task is not known"}
        if self.episode_steps < 1:
            return {"problem": "the case turns it off"}
        return Episode(model, self.make_env).plan(self.episode_steps)

    def load_with_tolerant(self, path: Path) -> Any:
        return self.converted(path, self.make_env())

    def load_with_custom_objects(self, path: Path) -> Any:
        """Load with `custom_objects`, taking each failing field from a newly built model."""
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
            "policy_kwargs": normalize_net_arch(
                model.policy_kwargs, self.remembered.get("each_head")
            ),
        }

    def components(self, model: Any) -> Mapping[str, Component]:
        return algorithm_components(model)

    def unchecked(self, model: Any) -> Mapping[str, str]:
        problem = self.remembered.get(EPISODE, {}).get("problem")
        return {
            **({EPISODE: problem} if problem else {}),
            "the environment, the logger and the buffers' contents": "`save` leaves them out",
            "train or eval mode, and the spaces' random state": "the library sets them itself",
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
        outputs, plan = policy_outputs(model.policy, inputs), self.remembered.get(EPISODE)
        if plan and "problem" in plan:
            return outputs
        reason = why_not_repeatable(plan) if self.episode_steps > 0 else "the case turns it off"
        if reason:
            self.skipped_outputs = {EPISODE: reason}
            return outputs
        return {**outputs, **Episode(model, self.make_env).outputs(self.remembered[EPISODE])}

    def resume(self, model: Any) -> None:
        model._last_obs = (
            None  # as `load` does since 1.3; before, it stepped an unready environment
        )
        model.learn(self.resume_steps, reset_num_timesteps=False)


def state_of(parts: Any, policy: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the tensors and layer settings, without those that releases changed harmlessly."""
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


def normalize_net_arch(arguments: Mapping[str, Any], each_head: Any = None) -> dict[str, Any]:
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
    """Return the fields that fail to unpickle, or that hold another Python's bytecode."""
    import cloudpickle

    with zipfile.ZipFile(path) as archive:
        stored = json.loads(archive.read("data"))
    failing = []
    with open_saved(path) as file:
        is_foreign = not file.versions.get("python", "").startswith(f"{PYTHON}.")
        for name, item in stored.items():
            try:
                if isinstance(item, dict) and ":serialized:" in item:
                    if is_foreign and bytecode.holds_code(file.fields[name].graph()):
                        failing.append(name)
                    else:
                        cloudpickle.loads(base64.b64decode(item[":serialized:"]))
            except Exception:
                failing.append(name)
    return failing


def policy_outputs(policy: Any, observations: Any) -> dict[str, Any]:
    """Return the actions and their values, which change long before a discrete action does."""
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
