"""A user's agent, policy, `VecNormalize` or replay buffer."""

from __future__ import annotations

import contextlib
import importlib
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

import crossload
from crossload.libraries.sb3.cases import SB3Base, SB3Case
from crossload.libraries.sb3.formats import AlgorithmFile, PolicyFile
from crossload.libraries.sb3.loading import old_her
from crossload.libraries.sb3.loading.compiled import plain_name, write_unwrapped
from crossload.libraries.sb3.loading.moved_names import resolve
from crossload.libraries.sb3.loading.old_her import OLD_HER
from crossload.libraries.sb3.part_cases import (
    SB3PolicyCase,
    SB3ReplayBufferCase,
    SB3VecNormalizeCase,
)
from crossload.libraries.sb3.stable_names import expand_keywords, new_names, stable_names
from crossload.libraries.sb3.stand_in import EPISODE_STEPS, sample_observations, stand_in_env
from crossload.libraries.torch.precision import in_double_precision
from crossload.plugin import (
    Case,
    Contents,
    Gap,
    Identity,
    SavedFile,
    Unreadable,
    arrays,
    pickle_graph,
    report_gap,
)
from crossload.portable.formats.saved import open_saved


def identify(file: SavedFile) -> Identity | None:

    name = file.class_name()
    is_own_pickle = file.kind == file.PICKLE and name.startswith("stable_baselines3.")
    case: type[Case]
    if isinstance(file, AlgorithmFile):
        if not name:
            raise Unreadable("crossload does not recognize its algorithm", "Write a case for it.")
        case = OldHer if name == OLD_HER else Algorithm
    elif isinstance(file, PolicyFile) and name:
        case = Policy
    elif is_own_pickle and name.endswith(":HerReplayBuffer") and "_buffer" in file.fields:
        case = OldHerBuffer
    elif is_own_pickle and name.endswith((":VecNormalize", "ReplayBuffer")):
        case = ReplayBuffer if name.endswith("ReplayBuffer") else VecNormalize
    else:
        return None
    if file.container or file.compression:
        problem = "stable-baselines3 does not load a joblib or compressed file"
        raise Unreadable(problem, "Give the file as the library saved it.")
    nodes = pickle_graph.walk(file.pickles())
    modules = {node.module for node in nodes if isinstance(node, pickle_graph.Global)}
    is_contrib = any(module.startswith("sb3_contrib") for module in (name, *modules))
    contrib = ["sb3-contrib"] if is_contrib else []
    return Identity(
        case,
        settings={
            "needs_env": any(".her." in module for module in modules),
            "is_compiled": any(plain_name(tensor) != tensor for tensor, _ in file.tensors()),
        },
        requires=("stable-baselines3", *contrib),
        copy_suffix=".zip" if Path(file.name).is_dir() else None,
    )


class SB3File(SB3Base):
    """A user's file has no environment and no `build`, as a case of the matrix has."""

    load_with_migrated = None  # type: ignore[assignment]

    @classmethod
    def warm_up(cls) -> None:
        SB3Base.warm_up()
        with contextlib.suppress(ImportError):
            importlib.import_module("sb3_contrib")

    def _stored_names(self) -> Sequence[str]:
        return self.user_file.file.fields if self.user_file else ()

    def _in_file(self, name: str) -> bool:
        return name.split(".")[0] in self._stored_names()


class TorchAgent(SB3File):
    """Its policy may have been compiled, or have shared layers that a later release splits."""

    def load_original(self, path: Path) -> Any:
        """No release loads a compiled policy, so its reference is the file less the prefixes."""
        if not self.remembered["is_compiled"]:
            return super().load_original(path)
        reason = "the file has only the weights, which ran uncompiled"
        report_gap("the compiled code", reason, Gap.LEFT_OUT)
        unwrapped = Path(f"unwrapped{path.suffix}").absolute()
        write_unwrapped(path, unwrapped, is_algorithm=isinstance(self, SB3Case))
        return super().load_original(unwrapped)

    def loaded_contents(self, model: Any, stored: Contents) -> Contents:
        def as_converted(names: Mapping[str, Any]) -> dict[str, Any]:
            return {new: None for name in names for new in new_names(name, self.declared_changes)}

        return super().loaded_contents(
            model, Contents(as_converted(stored.fields), as_converted(stored.tensors))
        )


class Algorithm(TorchAgent, SB3Case):
    load_with_custom_objects = load_with_parameters = None  # type: ignore[assignment]
    #: ARS.load makes up a new centre for its search, in every release.
    reset_fields: Sequence[str] = (*SB3Case.reset_fields, "weights")

    def load(self, path: Path) -> Any:
        from stable_baselines3.common.save_util import load_from_zip_file

        env = None
        if self.remembered["needs_env"]:
            env = self._stand_in(load_from_zip_file(str(path), device="cpu")[0])
        return self.model_class().load(str(path), env=env, device="cpu")

    def load_with_tolerant(self, path: Path) -> Any:
        env = None
        if self.remembered["needs_env"]:
            env = self._stand_in(crossload.load_data(path, on_error="omit"))
        return self.converted(path, env)

    def _stand_in(self, data: Mapping[str, Any]) -> Any:
        return stand_in_env(data["observation_space"], data["action_space"], data["n_envs"])

    def load_original(self, path: Path) -> Any:
        model = super().load_original(path)
        loaded = {f"policy.{key}": value for key, value in model.policy.state_dict().items()}
        for stored_name, saved in crossload.load_parameters(path).items():
            name = plain_name(stored_name)
            if name.startswith("policy.") and not arrays.same_bytes(loaded[name], saved, name):
                raise ValueError(f"{name} was loaded with other values than the file holds")
        return model

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return dict(sorted(stable_names(super().parameters(model), model).items()))

    def fields(self, model: Any) -> Mapping[str, Any]:
        found = super().fields(model)
        # The reference's library may be later than the file, and have made some fields up.
        own = {name: v for name, v in found.items() if "." in name or self._in_file(name)}
        return stable_names(expand_keywords(own), model)

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        return _with_action_scores(model.policy, lambda: SB3Case.outputs(self, model, inputs))

    def resume(self, model: Any) -> None:
        """Train with small settings: the model's own could take minutes for one update."""
        model.env = self._training_env(model)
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
        self._learn(model, 2 * steps * model.n_envs * (3 if hasattr(model, "pop_size") else 1))

    def _training_env(self, model: Any) -> Any:
        return self._stand_in(vars(model))

    def _learn(self, model: Any, steps: int) -> None:
        model.learn(steps)


class Policy(TorchAgent, SB3PolicyCase):
    def parameters(self, model: Any) -> Mapping[str, Any]:
        return dict(sorted(stable_names(super().parameters(model), model).items()))

    def fields(self, model: Any) -> Mapping[str, Any]:
        return stable_names(expand_keywords(super().fields(model)), model)

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        return _with_action_scores(model, lambda: SB3PolicyCase.outputs(self, model, inputs))


class VecNormalize(SB3File, SB3VecNormalizeCase):
    load_with_tolerant = None  # type: ignore[assignment]

    def load(self, path: Path) -> Any:
        import pickle

        bare = pickle.loads(path.read_bytes())
        env = stand_in_env(bare.observation_space, bare.action_space, bare.num_envs)
        return self.model_class().load(str(path), env)

    def fields(self, model: Any) -> Mapping[str, Any]:
        return {name: value for name, value in super().fields(model).items() if self._in_file(name)}


class ReplayBuffer(SB3File, SB3ReplayBufferCase):
    load_with_tolerant = None  # type: ignore[assignment]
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


def _with_action_scores(policy: Any, call: Callable[[], Mapping[str, Any]]) -> Mapping[str, Any]:
    """Add the last layer's values to bare actions, which can be the same for every input."""
    scores: list[Any] = []
    layers = [policy.action_net] if hasattr(policy, "action_net") else []
    hooks = [layer.register_forward_hook(lambda _, __, out: scores.append(out)) for layer in layers]
    try:
        with in_double_precision(policy):
            outputs = call()
    finally:
        for hook in hooks:
            hook.remove()
    return {**outputs, "action_scores": scores[0]} if scores and len(outputs) == 1 else outputs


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
    if old_her.MARKER in vars(buffer):
        return old_her.stored_steps(vars(buffer))
    count = buffer.size()
    arrays = {name: array[:count] for name, array in old_her.todays_arrays(buffer).items()}
    starts = sorted({int(start) for start in buffer.ep_start[buffer.ep_length > 0]})
    return arrays, [int(buffer.ep_length[at, 0]) for at in starts], list(buffer.infos[:count, 0])
