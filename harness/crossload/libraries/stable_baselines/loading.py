"""Build a model of stable-baselines, the TensorFlow 1 library."""

from __future__ import annotations

from typing import Any

from crossload.libraries.sb3.loading.fields import FieldReader
from crossload.libraries.stable_baselines.variables import is_unnamed
from crossload.portable.errors import describe_error

_ESSENTIAL = ("policy", "policy_kwargs", "observation_space", "action_space")
_STATISTICS = {"obs_rms": "normalize_observations", "ret_rms": "normalize_returns"}


def variables_of(model: Any) -> dict[str, Any]:
    """The trainable ones, then the running statistics: the order of an unnamed file."""
    everything = model.graph.get_collection("variables")
    statistics = [found for kind in _STATISTICS for found in everything if kind in found.name]
    variables = [*model.graph.get_collection("trainable_variables"), *statistics]
    return {variable.name: variable for variable in variables}


def load_algorithm(reader: FieldReader, model_class: Any, env: Any) -> Any:
    fields = reader.read()
    stand_ins = reader.settle(essential=_ESSENTIAL)
    if model_class.__name__ == "DDPG" and "memory_policy" in fields:
        is_buffer = getattr(fields["memory_policy"], "__name__", "") == "ReplayBuffer"
        fields["memory_policy"] = None if is_buffer else fields["memory_policy"]
    try:
        model = model_class(fields["policy"], None, _init_setup_model=False)
        vars(model).update(fields)
        model.set_env(env)
        model.setup_model()
    except Exception as error:
        raise reader.error({model_class.__name__: describe_error(error)}) from error

    variables, saved = variables_of(model), reader.file.variables
    if is_unnamed(saved) and len(saved) <= len(variables):
        saved = dict(zip(variables, saved.values()))
    failures = dict.fromkeys(saved.keys() - variables.keys(), "the model has no such variable")
    for name, variable in variables.items():
        setting = next((field for kind, field in _STATISTICS.items() if kind in name), None)
        if name not in saved:
            failures[name] = (
                f"the file lacks it, though {setting} is on" if setting else "the file lacks it"
            )
        elif list(saved[name].shape) != variable.shape.as_list():
            failures[name] = f"it was saved as {list(saved[name].shape)}, not {variable.shape}"
        else:
            variable.load(saved[name].read(), model.sess)
    if failures:
        raise reader.error(failures)
    vars(model).update(stand_ins)
    return model
