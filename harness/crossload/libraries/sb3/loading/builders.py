"""Build stable-baselines3's objects from a file's fields and tensors."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

from crossload.libraries.sb3.formats import VARIABLES
from crossload.libraries.sb3.loading import compiled, conversions, old_her, weights
from crossload.libraries.sb3.loading.conversions import Incompatible
from crossload.libraries.sb3.loading.fields import FieldReader
from crossload.libraries.sb3.loading.moved_names import version_of
from crossload.libraries.sb3.stand_in import as_vector
from crossload.plugin import Change, pickle_graph
from crossload.portable.errors import LoadError, describe_error
from crossload.portable.unpickle import set_state

#: The library builds these anew from other fields at every load, so a model never needs them.
REBUILT = ("lr_schedule", "exploration_schedule")
SPACES = ("observation_space", "action_space")
#: Without one of these, any model that was built would be another model.
_ESSENTIAL = ("policy_class", "policy_kwargs", "use_sde", *SPACES)


def load_algorithm(
    reader: FieldReader, model_class: Any, env: Any, device: Any
) -> tuple[Any, list[Change]]:
    """Return the model, and what had to be changed to fit the installed release."""
    fields = reader.read(leave_out=REBUILT)
    states = {}
    for member, graph in reader.file.graphs.items():
        try:
            states[member] = reader.unpickler.unpickle(graph())
        except Exception as error:
            reader.failures[f"{member}.pth"] = describe_error(error)
    for name in {"policy_class", *SPACES} - reader.file.fields.keys():
        reader.failures[name] = "the file does not have it"
    stand_ins = reader.settle(essential=[*_ESSENTIAL, *(f"{m}.pth" for m in reader.file.graphs)])
    variables = {k: v for member in VARIABLES for k, v in (states.pop(member, None) or {}).items()}

    is_old_her = reader.file.class_name() == old_her.OLD_HER
    with naming_failures(reader, "policy_kwargs"):
        changes = compiled.unwrap(states["policy"], "policy.")
        if is_old_her:
            old_her.convert_fields(fields, env)
        changes += conversions.convert_fields(fields, states, model_class)
    with naming_failures(reader, "env"):
        env = _fit_env(model_class, fields, fields.pop("env", None) if env is None else env)
    with naming_failures(reader, model_class.__name__):
        model = model_class(fields["policy_class"], env, device=device, _init_setup_model=False)
        vars(model).update({**fields, "device": model.device})
        model._setup_model()
        # Setting up changes some counters again, such as DQN's interval before 2.0.
        numbers = (int, float)
        for name, value in fields.items():
            if isinstance(value, numbers) and isinstance(getattr(model, name), numbers):
                setattr(model, name, value)
        if "n_delta" in fields and "weights" in fields:  # the centre of ARS's search
            model.weights = fields["weights"].to(model.device)
        if is_old_her:
            changes.insert(0, old_her.convert_weights(model, states))
        changes += weights.restore(model, states, variables)
    if model.use_sde:
        model.policy.reset_noise()
    vars(model).update(stand_ins)
    return model, changes


def load_policy(reader: FieldReader, policy_class: Any, device: Any) -> tuple[Any, list[Change]]:
    from stable_baselines3.common.utils import get_device

    arguments = reader.read(leave_out=REBUILT)
    reader.settle(essential=reader.file.fields)  # each is an argument of the constructor
    with naming_failures(reader, policy_class.__name__):
        parts = pickle_graph.as_dict(reader.file.graphs[""]()) or {}
        state = reader.unpickler.unpickle(parts["state_dict"])
        changes = compiled.unwrap(state, "")
        changes += conversions.convert_policy_arguments(arguments, state, policy_class)
        if "lr_schedule" in reader.file.fields:
            arguments["lr_schedule"] = policy_class._dummy_schedule
        policy = policy_class(**arguments)
        weights.restore_module("state_dict", policy, state)
    return policy.to(get_device(device)), changes


def load_object(reader: FieldReader, object_class: Any, env: Any) -> tuple[Any, list[Change]]:
    """A VecNormalize, a replay buffer, or any other object that is pickled as its attributes."""
    attributes = reader.read()
    attributes.update(reader.settle(essential=(*SPACES, "obs_rms", "ret_rms")))
    is_old_her = object_class.__name__ == "HerReplayBuffer" and old_her.MARKER in attributes
    with naming_failures(reader, object_class.__name__):
        if is_old_her and version_of("stable_baselines3") >= (2,):
            made, changes = old_her.convert(attributes, object_class)
        else:
            made, changes = object_class.__new__(object_class), []
            set_state(made, attributes)
    with naming_failures(reader, "env"):
        if env is not None and hasattr(made, "set_venv"):
            made.set_venv(as_vector(env))
        elif env is not None and hasattr(made, "set_env"):
            made.set_env(as_vector(env))
    return made, changes


@contextlib.contextmanager
def naming_failures(reader: FieldReader, part: str) -> Iterator[None]:
    try:
        yield
    except (LoadError, Warning):
        raise
    except Incompatible as error:
        raise reader.error({error.part: str(error)}) from None
    except Exception as error:
        raise reader.error({part: describe_error(error)}) from error


def _fit_env(model_class: Any, fields: dict[str, Any], env: Any) -> Any:
    if env is None:
        if "Her" in getattr(fields.get("replay_buffer_class"), "__name__", ""):
            raise Incompatible("env", "HER computes its rewards with the environment; pass env=")
        return None
    env = model_class._wrap_env(env, fields.get("verbose", 0))
    for name in SPACES:
        if not _is_same_space(fields[name], getattr(env, name)):
            raise Incompatible(
                name, f"it was saved as {fields[name]}, and env has {getattr(env, name)}"
            )
    fields.update(n_envs=env.num_envs, _last_obs=None)
    return env


def _is_same_space(saved: Any, given: Any) -> bool:
    """gymnasium 1.0 made infinite the bounds that were the largest float, and meant the same."""
    import numpy

    def bounds(space: Any) -> Any:
        both = numpy.array([space.low, space.high], numpy.float64)
        return numpy.clip(both, numpy.finfo(numpy.float32).min, numpy.finfo(numpy.float32).max)

    if hasattr(saved, "low") and hasattr(given, "low") and saved.shape == given.shape:
        return bool(numpy.allclose(bounds(saved), bounds(given)))
    parts = [getattr(space, "spaces", None) for space in (saved, given)]
    if all(hasattr(part, "keys") for part in parts) and set(saved.spaces) == set(given.spaces):
        return all(_is_same_space(saved.spaces[key], given.spaces[key]) for key in saved.spaces)
    return bool(saved == given)
