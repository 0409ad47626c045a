"""Loading a file with its functions rebuilt, and saving it again with the library's own `save`."""

from __future__ import annotations

import ast
import functools
import importlib
import math
from pathlib import Path
from typing import Any, Mapping, Sequence

from crossload.portable.describe import POINTS
from crossload.portable.errors import LoadError, Unreadable, describe_error
from crossload.portable.files import algorithms, bytecode, inert, saved
from crossload.portable.files.saved import Field, SavedFile
from crossload.portable.loading import api, rebuilders
from crossload.portable.loading.fields import FieldReader
from crossload.portable.loading.names import version_of
from crossload.portable.loading.sb3 import REBUILT, SPACES
from crossload.portable.loading.sb3_formats import Change
from crossload.portable.migrating.bounds import new_bounds
from crossload.portable.migrating.stand_in import stand_in_env

#: The field that the library builds from each setting.
_DERIVED = {"learning_rate": "lr_schedule"}


def rewrite(
    source: Path,
    target: Path,
    samples: Mapping[str, Any],
    *,
    settings: Mapping[str, str] | None = None,
    approximate: bool = False,
    adopt_bounds: bool = False,
    env_id: str | None = None,
    hints: Sequence[str] = (),
) -> tuple[list[Change], list[str]]:
    """Return the changes made, and advice. `samples` are those of the writer's schedules."""
    with saved.open_saved(source) as file:
        if file.kind == saved.LEGACY:
            raise Unreadable("it is a TensorFlow model", "load_parameters reads its weights.")
        file.versions.pop("python", None)  # so that no bytecode is carried, even this Python's
        changes = _apply_settings(file, settings or {})
        changes += _rebuild_schedules(file, samples, approximate)
        reader = FieldReader(file, None, None, "raise")
        _refuse_functions(reader, samples)
        advice = _fit_bounds(reader, changes, adopt_bounds, env_id, hints)
        is_her = "Her" in str(_graph(file, "replay_buffer_class"))
        carried = {name: _graph(file, name) for name in ("n_envs",) if name in file.fields}
        env = (
            stand_in_env(*(reader.reviver.revive(_graph(file, n)) for n in SPACES))
            if is_her
            else None
        )
        model, fitted = api.build(reader, None, env, "cpu")
        vars(model).update(carried)
        if any(module.startswith("gym.") for module in _modules(file)) and version_of(
            "stable_baselines3"
        ) >= (2,):
            changes.append(Change("gym's spaces became gymnasium's"))
        if type(model).__name__ == "ARS":
            advice.append(
                "ARS.load keeps the policy, but restarts the search. Before you train on, set "
                "model.weights = torch.as_tensor(model.policy.parameters_to_vector())"
            )
        _save(model, file, target)
    return changes + fitted, advice


def _graph(file: SavedFile, name: str) -> Any:
    try:
        return file.fields[name].graph() if name in file.fields else None
    except Exception:
        return None  # the reader tells of it by name


def _modules(file: SavedFile) -> set[str]:
    graphs = [_graph(file, name) for name in file.fields]
    return {node.module for node in inert.walk(graphs) if isinstance(node, inert.Global)}


def _put(file: SavedFile, name: str, value: Any) -> None:
    file.fields[name] = Field(lambda: value)


def _apply_settings(file: SavedFile, settings: Mapping[str, str]) -> list[Change]:
    """One that names no field of this file is meant for another."""
    changes = []
    for path, text in settings.items():
        name, _, key = path.partition(".")
        if name not in file.fields and name in (inert.as_dict(_graph(file, "policy_kwargs")) or ()):
            name, key = "policy_kwargs", name
        elif name == "policy_kwargs" and algorithms.is_policy(file):
            name, key = key, ""
        if name not in file.fields:
            continue
        try:
            value = _parse(text)
        except Exception as error:
            raise Unreadable(
                f"--set {path}={text} fails ({describe_error(error)})", "Mend it."
            ) from None
        if key:
            value = {**(inert.as_dict(_graph(file, name)) or {}), key: value}
        _put(file, name, value)
        path = f"{name}.{key}" if key else name
        fields = (path, f"{path}.*", _DERIVED.get(path, path))
        changes.append(Change(f"{path} is set to {text}", alters_training=True, fields=fields))
    return changes


def _parse(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        module, _, name = text.partition(":")
        return functools.reduce(getattr, name.split("."), importlib.import_module(module))


def _is_ours_or_code(graph: Any) -> bool:
    return any(
        bytecode.is_code(node)
        or (isinstance(node, inert.Global) and node.module == "crossload.schedules")
        for node in inert.walk(graph)
    )


def _rebuild_schedules(
    file: SavedFile, samples: Mapping[str, Any], approximate: bool
) -> list[Change]:
    changes = []
    for name, found in samples.items():
        if name in REBUILT or not found or not _is_ours_or_code(_graph(file, name)):
            continue
        if found["error"] and not approximate:
            continue
        schedule, told = _schedule(found["points"])
        _put(file, name, schedule)
        if found["error"]:
            told = f"{name} is approximated by {told}, with a largest error of {found['error']:.3g}"
            changes.append(
                Change(told, alters_training=True, fields=(name, _DERIVED.get(name, name)))
            )
        else:
            changes.append(Change(f"{name} is rebuilt as {told}"))
    return changes


def _schedule(points: list[list[float]]) -> tuple[Any, str]:
    """From the library's own parts, or numpy's."""
    import numpy

    places, values = [at for at, _ in points], [value for _, value in points]
    if len(set(values)) == 1:
        return rebuilders.constant_schedule(values[0]), f"the constant {values[0]:g}"
    lines = functools.partial(numpy.interp, xp=places, fp=values)
    if len(points) > 2:
        return lines, f"{len(points) - 1} straight pieces"
    line = rebuilders.linear_schedule(values[1], values[0], 1.0)
    # It counts from the start, which loses the digits of a far smaller end.
    is_precise = all(math.isclose(line(at), lines(at), rel_tol=1e-13) for at in POINTS)
    return line if is_precise else lines, f"a line from {values[1]:g} to {values[0]:g}"


def _refuse_functions(reader: FieldReader, samples: Mapping[str, Any]) -> None:
    failures = {}
    for name in reader.file.fields.keys() - {*REBUILT}:
        graph = _graph(reader.file, name)
        parts = {f"{name}.{key}": part for key, part in (inert.as_dict(graph) or {}).items()}
        for path in (
            path for path, part in (parts or {name: graph}).items() if _is_ours_or_code(part)
        ):
            failures[path] = f"pass --set {path}=VALUE, a literal or module:name"
            if samples.get(name):
                error = samples[name]["error"]
                failures[path] += f", or --approximate for lines that are off by up to {error:.3g}"
    if failures:
        told = "; ".join(
            f"{path} is code that cannot be carried: {why}"
            for path, why in sorted(failures.items())
        )
        raise LoadError(told, failures)


def _fit_bounds(
    reader: FieldReader,
    changes: list[Change],
    adopt: bool,
    env_id: str | None,
    hints: Sequence[str],
) -> list[str]:
    graph = _graph(reader.file, "observation_space")
    try:
        space = None if graph is None else reader.reviver.revive(graph)
    except Exception:
        return []  # the reader tells of it by name
    try:
        found = new_bounds(space, env_id, hints)
    except Exception as error:
        raise Unreadable(
            f"--env-id {env_id} cannot be made ({describe_error(error)})", "Check it."
        ) from None
    if found is None:
        return []
    name, today = found
    if not adopt:
        return [
            f"the observation bounds of {name} have changed since, so `load(..., env=...)` will "
            "refuse it; --adopt-bounds takes the new ones"
        ]
    _put(reader.file, "observation_space", today)
    told = f"observation_space takes the bounds of {name}"
    changes.append(Change(told, alters_training=True, fields=("observation_space",)))
    return []


def _save(model: Any, file: SavedFile, target: Path) -> None:
    from stable_baselines3.common.save_util import save_to_pkl

    if hasattr(model, "set_venv"):  # its `save` deletes what only a wrapped environment gives it
        model.set_venv(stand_in_env(model.observation_space, model.action_space, model.num_envs))
    elif file.kind == saved.PICKLE:
        save_to_pkl(str(target), model)
        return
    model.save(str(target))
