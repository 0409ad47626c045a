"""What an experiment can move, by name: each package, Python, and each variable of `env`."""

from collections.abc import Iterable, Mapping

from crossload.environments.installed import ReadyEnvironment

PYTHON = "python"
#: Starts the name of a variable.
VARIABLE = "$"
#: Besides a release's number, a package's version is one of these, or COMMIT and a hash.
ABSENT, WORKING_TREE, COMMIT = "none", "the working tree", "commit "

Versions = dict[str, str]


def comparable(versions: Mapping[str, str]) -> Versions:
    """As they can be requested: Python by its minor version, packages without a local part."""
    found = {name: version.partition("+")[0] for name, version in versions.items()}
    return {**found, PYTHON: ".".join(found[PYTHON].split(".")[:2])}


def versions_of(environment: ReadyEnvironment) -> Versions:
    return {
        **comparable(environment.versions),
        PYTHON: environment.python_request,
        **dict.fromkeys(environment.working_trees, WORKING_TREE),
        **{name: COMMIT + commit for name, commit in environment.commits},
        **as_versions(environment.variables),
    }


def as_versions(variables: Iterable[tuple[str, str]]) -> Versions:
    """Quoted, so that no value reads as ABSENT."""
    return {VARIABLE + name: f'"{value}"' for name, value in variables}


def variables_in(versions: Mapping[str, str]) -> dict[str, str]:
    return {
        name.removeprefix(VARIABLE): value[1:-1]
        for name, value in sorted(versions.items())
        if name.startswith(VARIABLE) and value != ABSENT
    }


def packages_in(versions: Mapping[str, str]) -> Versions:
    return {
        name: version
        for name, version in versions.items()
        if name != PYTHON and not name.startswith(VARIABLE) and version != ABSENT
    }


def is_from_source(version: str) -> bool:
    return version == WORKING_TREE or version.startswith(COMMIT)


def is_gpu_runtime(package: str) -> bool:
    """Whether a package is only installed as a dependency of another package's GPU build."""
    return package.startswith(("nvidia-", "cuda-", "triton"))


def shown(version: str) -> str:
    return version[: len(COMMIT) + 10] if version.startswith(COMMIT) else version


def describe_moves(moves: Mapping[str, str]) -> str:
    listed = ", ".join(f"{name} {shown(version)}" for name, version in moves.items())
    return listed or "the writer's versions"
