"""`load` and `load_data`."""

from __future__ import annotations

import importlib
from typing import Any, Mapping

from crossload.libraries.sb3.formats import AlgorithmFile, PolicyFile
from crossload.libraries.sb3.loading import builders, moved_names
from crossload.libraries.sb3.loading.fields import ON_ERROR, FieldReader
from crossload.libraries.sb3.loading.old_her import OLD_HER
from crossload.plugin import Change, Unreadable
from crossload.portable.errors import describe_error, warn
from crossload.portable.formats.saved import SavedFile, open_saved

_PACKAGES = ("stable_baselines", "sb3_contrib", "gym")


def load(
    path: Any,
    *,
    algorithm: Any = None,
    env: Any = None,
    device: Any = "auto",
    custom_objects: Mapping[str, Any] | None = None,
    aliases: Mapping[str, Any] | None = None,
    on_error: str = "raise",
) -> Any:
    """Return the model in a file of stable-baselines3, sb3-contrib or stable-baselines.

    It also loads a policy saved alone, a VecNormalize and a replay buffer. `algorithm`, a class or
    its name, is worked out from the file where it is not given. The other arguments are those of
    `load_data`. This runs the file's pickles: load only files that you trust.
    """
    return load_with_changes(path, algorithm, env, device, custom_objects, aliases, on_error)[0]


def load_with_changes(
    path: Any,
    algorithm: Any = None,
    env: Any = None,
    device: Any = "auto",
    custom_objects: Mapping[str, Any] | None = None,
    aliases: Mapping[str, Any] | None = None,
    on_error: str = "raise",
) -> tuple[Any, list[Change]]:
    _check(on_error)
    with open_saved(path, allow_trailing=True) as file:
        if not (algorithm or _is_of_an_agent(file)):
            raise Unreadable(
                "it has no record beside it, so its answers cannot be checked",
                "Deploy NAME.crossload with it. `crossload record` writes that.",
            )
        reader = FieldReader(file, custom_objects, aliases, on_error)
        model, changes = build(reader, algorithm, env, device)
    for change in changes:
        if change.alters_training:
            warn(f"{file.name}: {change.text}")
    return model, changes


def load_data(
    path: Any,
    *,
    custom_objects: Mapping[str, Any] | None = None,
    aliases: Mapping[str, Any] | None = None,
    on_error: str = "raise",
) -> dict[str, Any]:
    """Return a file's fields, each read on its own. This runs the file's pickles.

    A field in `custom_objects` takes that value and is never unpickled. `aliases` maps a module or
    a dotted name that has moved to its new name, or to the object itself. `on_error` is "raise",
    for one LoadError that lists every failed field, or "none" or "omit", which warn for each.
    """
    _check(on_error)
    with open_saved(path, allow_trailing=True) as file:
        if not file.fields:
            raise Unreadable("it has no fields", "Use load_parameters for its weights.")
        reader = FieldReader(file, custom_objects, aliases, on_error)
        values = {**reader.read(), **reader.settle()}
        return {name: values[name] for name in file.fields if name in values}


def build(reader: FieldReader, algorithm: Any, env: Any, device: Any) -> tuple[Any, list[Change]]:
    """The model, and what was changed to fit the installed release."""
    model_class = _model_class(reader, algorithm)
    if isinstance(reader.file, AlgorithmFile):
        return builders.load_algorithm(reader, model_class, env, device)
    if hasattr(reader.file, "build_model"):  # a file of stable-baselines
        return reader.file.build_model(reader, model_class, env), []
    if isinstance(reader.file, PolicyFile):
        return builders.load_policy(reader, model_class, device)
    return builders.load_object(reader, model_class, env)


def _is_of_an_agent(file: SavedFile) -> bool:
    """A subclass of a buffer may name nothing of the library's but its spaces."""
    is_named = any(name.module.startswith(_PACKAGES) for name in file.names())
    return is_named or isinstance(file, (AlgorithmFile, PolicyFile)) or hasattr(file, "build_model")


def _check(on_error: str) -> None:
    if on_error not in ON_ERROR:
        raise ValueError(f"on_error is {on_error!r}; choose from {ON_ERROR}")


def _model_class(reader: FieldReader, algorithm: Any) -> Any:
    if algorithm is not None and not isinstance(algorithm, str):
        return algorithm
    found = reader.file.class_name()
    if algorithm is not None and not (found == OLD_HER and algorithm.upper() == "HER"):
        return _by_name(reader, algorithm)
    if not found:
        raise Unreadable(
            "it does not show which class it is for",
            "Pass algorithm=, or use load_parameters for its weights.",
        )
    if found == OLD_HER:
        fields = reader.read(leave_out=reader.file.fields.keys() - {"model_class"})
        reader.settle(essential=["model_class"])
        return fields["model_class"]
    module, name = found.split(":")
    try:
        return moved_names.resolve(module, name, reader.aliases)
    except (ImportError, AttributeError) as error:
        package = module.partition(".")[0].replace("_", "-")
        why = f"{name} cannot be imported ({describe_error(error)}); install {package}"
        raise reader.error({"algorithm": why}) from None


def _by_name(reader: FieldReader, name: str) -> Any:
    is_legacy = hasattr(reader.file, "build_model")
    for package in ["stable_baselines"] if is_legacy else ["stable_baselines3", "sb3_contrib"]:
        try:
            members = vars(importlib.import_module(package))
        except ImportError:
            continue
        for key, member in members.items():
            if key.lower() == name.lower().replace("-", "") and isinstance(member, type):
                return member
    raise reader.error({"algorithm": f"no installed package has an algorithm {name!r}"})
