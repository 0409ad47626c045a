"""Loading a file with its functions rebuilt, and saving it again with the library's own `save`."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import math
import re
import warnings
from pathlib import Path
from typing import Any, Mapping, Sequence

from crossload.libraries.sb3 import steps
from crossload.libraries.sb3.formats import PolicyFile
from crossload.libraries.sb3.loading import api, old_her
from crossload.libraries.sb3.loading.builders import REBUILT, SPACES, naming_failures
from crossload.libraries.sb3.loading.fields import FieldReader
from crossload.libraries.sb3.loading.moved_names import spaces_package, version_of
from crossload.libraries.sb3.stand_in import stand_in_env
from crossload.plugin import Change, Migrated, MigrationOptions, SavedFile, Unreadable, pickle_graph
from crossload.portable.errors import WHOLE_FILE, LoadError, describe_error
from crossload.portable.formats import bytecode
from crossload.portable.formats.saved import Field, open_saved
from crossload.portable.snapshot.functions import POINTS

#: The field that the library builds from each setting.
_DERIVED = {"learning_rate": "lr_schedule"}


#: The `LoadError.kind` for functions that cannot be rebuilt. The message has each one's next step.
_PICKLED_FUNCTIONS = "pickled functions"


def explain_refusal(error: LoadError, source: Path) -> tuple[str, str]:
    """The problem and the next step for the command line, when `rewrite` raised `error`."""
    if error.kind == _PICKLED_FUNCTIONS:
        return error.problem, ""
    if WHOLE_FILE in error.failures or not error.failures:
        problem = error.failures.get(WHOLE_FILE) or error.problem.replace(str(source), source.name)
        return problem, error.next_step
    problem = "; ".join(f"cannot load {name}: {why}" for name, why in error.failures.items())
    return problem, "Give a failed field a value with --set FIELD=VALUE."


def rewrite(
    source: Path,
    target: Path,
    samples: Mapping[str, Any],
    options: MigrationOptions,
    hints: Sequence[str] = (),
) -> Migrated:
    """Write a migrated copy to `target`. `samples` are those of the writer's schedules.

    `hints` are names in the file's path, which may name its environment.
    """
    with open_saved(source) as file:
        file.versions.pop("python", None)  # so that no bytecode is kept, even this Python's
        applied = _apply_settings(file, options.settings)
        changes = [*applied.values(), *_rebuild_schedules(file, samples, options.approximate)]
        reader = FieldReader(file, None, None, "raise")
        _refuse_functions(reader, samples)
        advice = _fit_bounds(reader, changes, options.adopt_bounds, options.env_id, hints)
        carried = {name: _graph(file, name) for name in ("n_envs",) if name in file.fields}
        env = _env_for_her(reader)
        model, fitted = api.build(reader, None, env, "cpu")
        vars(model).update(carried)
        uses_gymnasium = version_of("stable_baselines3") >= (2,)
        if uses_gymnasium and any(module.startswith("gym.") for module in _modules(file)):
            changes.append(Change("gym's spaces became gymnasium's"))
        if type(model).__name__ == "ARS":
            advice.append(
                "ARS.load keeps the policy, but restarts the search. Before you train on, set "
                "model.weights = torch.as_tensor(model.policy.parameters_to_vector())"
            )
        if file.class_name() == old_her.OLD_HER:
            advice.append(
                f"load it with {type(model).__name__}.load(path, env=env). The file does not "
                "state achieved_goal's bounds, so they are taken to be desired_goal's"
            )
        _save(model, file, target)
    return Migrated(
        changes + fitted, advice, list(applied), ("gym", "shimmy") if uses_gymnasium else ()
    )


def _env_for_her(reader: FieldReader) -> Any:
    is_old = reader.file.class_name() == old_her.OLD_HER
    if not is_old and "Her" not in str(_graph(reader.file, "replay_buffer_class")):
        return None
    fields = reader.read(leave_out=reader.file.fields.keys() - {*SPACES, *old_her.SPACE_FIELDS})
    reader.settle(essential=SPACES)
    with naming_failures(reader, "observation_space"):
        return stand_in_env(old_her.goal_space(fields), fields["action_space"])


def _graph(file: SavedFile, name: str) -> Any:
    try:
        return file.fields[name].graph() if name in file.fields else None
    except Exception:
        return None  # FieldReader reports it by name


def _modules(file: SavedFile) -> set[str]:
    graphs = [_graph(file, name) for name in file.fields]
    return {
        node.module for node in pickle_graph.walk(graphs) if isinstance(node, pickle_graph.Global)
    }


def _put(file: SavedFile, name: str, value: Any) -> None:
    file.fields[name] = Field(lambda: value)


def _apply_settings(file: SavedFile, settings: Mapping[str, str]) -> dict[str, Change]:
    """The change for each setting. One that names no field of this file is for another file."""
    changes = {}
    for setting, text in settings.items():
        name, _, key = setting.partition(".")
        if name not in file.fields and name in (
            pickle_graph.as_dict(_graph(file, "policy_kwargs")) or ()
        ):
            name, key = "policy_kwargs", name
        elif name == "policy_kwargs" and isinstance(file, PolicyFile):
            name, key = key, ""
        if name not in file.fields:
            continue
        try:
            value = _parse(text)
        except Exception as error:
            raise Unreadable(
                f"--set {setting}={text} fails ({describe_error(error)})",
                "Give a Python literal or module:name.",
            ) from None
        if key:
            value = {**(pickle_graph.as_dict(_graph(file, name)) or {}), key: value}
        _put(file, name, value)
        path = f"{name}.{key}" if key else name
        fields = (path, f"{path}.*", _DERIVED.get(path, path))
        changes[setting] = Change(f"{path} is set to {text}", alters_training=True, fields=fields)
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
        or (isinstance(node, pickle_graph.Global) and node.module == "crossload.schedules")
        for node in pickle_graph.walk(graph)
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
        schedule, description = _schedule(found["points"])
        _put(file, name, schedule)
        if found["error"]:
            error = f"a largest error of {found['error']:.3g}"
            description = f"{name} is approximated by {description}, with {error}"
            changes.append(
                Change(description, alters_training=True, fields=(name, _DERIVED.get(name, name)))
            )
        else:
            changes.append(Change(f"{name} is rebuilt as {description}"))
    return changes


def _schedule(points: list[list[float]]) -> tuple[Any, str]:
    """A schedule built from the library's or numpy's functions, and its description."""
    import numpy

    places, values = [at for at, _ in points], [value for _, value in points]
    if len(set(values)) == 1:
        return steps.constant_schedule(values[0]), f"the constant {values[0]:g}"
    lines = functools.partial(numpy.interp, xp=places, fp=values)
    if len(points) > 2:
        return lines, f"{len(points) - 1} straight pieces"
    line = steps.linear_schedule(values[1], values[0], 1.0)
    # It counts from the start, which loses the digits of a far smaller end.
    is_precise = all(math.isclose(line(at), lines(at), rel_tol=1e-13) for at in POINTS)
    return line if is_precise else lines, f"a line from {values[1]:g} to {values[0]:g}"


def _refuse_functions(reader: FieldReader, samples: Mapping[str, Any]) -> None:
    failures = {}
    for name in reader.file.fields.keys() - {*REBUILT}:
        graph = _graph(reader.file, name)
        parts = {f"{name}.{key}": part for key, part in (pickle_graph.as_dict(graph) or {}).items()}
        for path in (
            path for path, part in (parts or {name: graph}).items() if _is_ours_or_code(part)
        ):
            failures[path] = f"pass --set {path}=VALUE, a literal or module:name"
            if samples.get(name):
                error = samples[name]["error"]
                failures[path] += f", or --approximate for lines that are off by up to {error:.3g}"
    if failures:
        description = "; ".join(
            f"{path} is a pickled function, which cannot be migrated: {why}"
            for path, why in sorted(failures.items())
        )
        raise LoadError(description, failures, kind=_PICKLED_FUNCTIONS)


def _fit_bounds(
    reader: FieldReader,
    changes: list[Change],
    adopt: bool,
    env_id: str | None,
    hints: Sequence[str],
) -> list[str]:
    graph = _graph(reader.file, "observation_space")
    try:
        space = None if graph is None else reader.unpickler.unpickle(graph)
    except Exception:
        return []  # FieldReader reports it by name
    try:
        found = new_bounds(space, env_id, hints)
    except Exception as error:
        raise Unreadable(
            f"--env-id {env_id} cannot be created ({describe_error(error)})",
            "Give an environment that is registered in the reader.",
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
    description = f"observation_space takes the bounds of {name}"
    changes.append(Change(description, alters_training=True, fields=("observation_space",)))
    return []


def _save(model: Any, file: SavedFile, target: Path) -> None:
    from stable_baselines3.common.save_util import save_to_pkl

    if hasattr(model, "set_venv"):  # its `save` deletes what only a wrapped environment gives it
        model.set_venv(stand_in_env(model.observation_space, model.action_space, model.num_envs))
    elif file.kind == file.PICKLE:
        save_to_pkl(str(target), model)
        return
    model.save(str(target))


def new_bounds(space: Any, env_id: str | None, hints: Sequence[str]) -> tuple[str, Any] | None:
    """The environment's name and its space today, where that differs in its bounds alone.

    A file does not name its environment, so without `env_id`, `hints` are searched for one.
    """
    import numpy

    gym = importlib.import_module(spaces_package())
    if not isinstance(space, gym.spaces.Box):
        return None
    name, today = env_id, _space_of(gym, env_id) if env_id else None
    for hint in () if env_id else _registered_in(gym, hints):
        with contextlib.suppress(Exception):  # it may need a simulator that is not installed
            name, today = hint, _space_of(gym, hint)
            break
    if (
        today is None
        and space.dtype.kind == "f"
        and gym.__name__ == "gymnasium"
        and gym.__version__ >= "1"
    ):
        largest = numpy.finfo(numpy.float32).max
        low = numpy.where(space.low == -largest, -numpy.inf, space.low).astype(space.dtype)
        high = numpy.where(space.high == largest, numpy.inf, space.high).astype(space.dtype)
        name, today = (
            "gymnasium 1.0's CartPole and similar environments",
            gym.spaces.Box(low, high, dtype=space.dtype),
        )
    is_comparable = isinstance(today, gym.spaces.Box) and today.shape == space.shape
    return (str(name), today) if is_comparable and today != space else None


def _space_of(gym: Any, env_id: str) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return gym.make(env_id).observation_space


def _registered_in(gym: Any, hints: Sequence[str]) -> list[str]:
    """The newest version of each registered environment that a hint names."""
    registry = gym.envs.registry
    ids = sorted(
        getattr(registry, "env_specs", registry), key=lambda name: (len(name), name), reverse=True
    )
    named = [name for hint in hints for name in re.findall(r"([A-Za-z][A-Za-z0-9]*)-v\d+", hint)]
    return [found for name in named for found in ids if found.rpartition("-v")[0] == name][:2]
