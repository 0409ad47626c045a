"""Take each file's reference snapshot, in an environment like the one that wrote it."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from packaging.version import Version

from crossload.commands.user_files.catalog import PYTHONS
from crossload.commands.user_files.models import UserModel
from crossload.commands.user_files.origin import with_pins_beside
from crossload.commands.user_files.reader import store_matrix
from crossload.commands.user_files.recipes import Recipe, can_share, obstacle_to, recipes_for
from crossload.environments import disk
from crossload.environments.interpreters import installed_interpreter
from crossload.environments.uv import OTHER_PLATFORM_ADVICE
from crossload.errors import BadInput, CrossloadError
from crossload.matrix.environment import Environment
from crossload.portable.library import Library
from crossload.portable.origin import Origin
from crossload.portable.platforms import APPLE_SILICON, this_platform
from crossload.portable.rows import UnsuitableRows
from crossload.progress import Progress
from crossload.results import Raised
from crossload.running.saving import Save, SavedModel
from crossload.running.session import Session
from crossload.storage import digest, display

GIVEN = "from-python"
#: The writer of a cell that has no reference.
NO_WRITER = "unverified"
#: The writer of a cell whose reference is the file's own data.
CONTENTS = "contents"

#: How many environments a file is tried in. One that cannot be resolved costs little, and is extra.
_MAX_TRIES = 4


@dataclass(frozen=True)
class Reference:
    writer: str
    #: None where not even the file's own contents could be read.
    saved: SavedModel | None
    #: Why no environment gave one, and what to do about that.
    lacking: str = ""
    #: Why `saved` is None.
    problem: str = ""
    #: Why the user's inputs do not fit the model.
    unsuitable: str = ""


@dataclass(frozen=True)
class Plans:
    #: For each file, the environments to try in turn. The first is shared where it can be.
    environments: dict[UserModel, list[Environment]] = field(default_factory=dict)
    #: Why this platform can install none of a file's.
    obstacles: dict[UserModel, str] = field(default_factory=dict)


def plan_environments(
    models: list[UserModel], extra_packages: tuple[str, ...], *, builds_from_source: bool = False
) -> Plans:
    shared: dict[Library, list[Recipe]] = defaultdict(list)
    plans, obstacle = Plans(), functools.cache(obstacle_to)
    environment_of = functools.cache(lambda r: _environment(r, extra_packages, builds_from_source))
    solved: dict[tuple[str, Library], list[Recipe]] = {}

    @functools.cache
    def has_python_37() -> bool:
        has_wheels = builds_from_source or this_platform() != APPLE_SILICON
        return has_wheels and bool(installed_interpreter("3.7"))

    def solve(origin: Origin, owner: Library) -> list[Recipe]:
        if (key := (repr(origin), owner)) not in solved:
            solved[key] = recipes_for(
                origin, owner, builds_from_source=builds_from_source, has_python_37=has_python_37
            )
        return [recipe for recipe in solved[key] if recipe.is_usable]

    # Files that pin their environment down choose first, the newest of them before the older.
    for model in sorted(models, key=_stated_release, reverse=True):
        has_code = extra_packages or model.supplied.has_writer_code or not model.unknown_modules
        own = _recipes(model, solve) if has_code else []
        if not builds_from_source:
            if own and all(map(obstacle, own)):
                plans.obstacles[model] = obstacle(own[0])
            own = [recipe for recipe in own if not obstacle(recipe)]
        sharable = [
            other
            for other in (shared[model.library] if own else ())
            if (other.python in (own[0].python, *PYTHONS[1:]) or has_python_37())
            and can_share(model.origin, model.library, model.file.class_name, own[0], other)
        ]
        if own and not sharable:
            shared[model.library].append(own[0])
        recipes = list(dict.fromkeys([*sharable[:1], *own]))
        plans.environments[model] = [environment_of(recipe) for recipe in recipes]
    return plans


def _recipes(model: UserModel, solve: Callable[[Origin, Library], list[Recipe]]) -> list[Recipe]:
    """Those with the pins beside the file, then those without."""
    own = solve(model.origin, model.library)
    pinned = with_pins_beside(model.origin, model.path, [recipe.python for recipe in own])
    if model.identity.has_known_writer:
        return [*(solve(pinned, model.library) if pinned else ()), *own]
    pins = pinned.versions.keys() - model.origin.versions.keys() if pinned else set()
    is_dated = pins & set(model.library.distributions.values())
    return solve(pinned, model.library) if pinned and is_dated else []


def _stated_release(model: UserModel) -> tuple[bool, Version, int]:
    found = (model.origin.versions.get(name) for name in model.library.distributions.values())
    stated = next((item.version for item in found if item and item.is_stated), None)
    return stated is not None, Version(stated or "0"), len(model.origin.packages)


def _environment(recipe: Recipe, extra_packages: tuple[str, ...], from_source: bool) -> Environment:
    return Environment(
        f"{recipe.name}_{digest(repr(recipe), extra_packages)[:4]}",
        python=recipe.python,
        requirements=recipe.packages,
        as_of=recipe.as_of,
        without_dependencies=recipe.without_dependencies,
        needs=recipe.needs,
        additions=extra_packages,
        wheels_only=not from_source,
    )


class References:
    def __init__(
        self,
        session: Session,
        plans: Plans,
        reader: str,
        flags: Collection[str],
        progress: Progress,
    ) -> None:
        self._session = session
        self._plans, self._obstacles = plans.environments, plans.obstacles
        self._reader = reader
        self._flags = flags
        self._progress = progress
        self._announced: set[Environment] = set()
        self._broken: dict[str, str] = {}

    def announce(self, models: list[UserModel]) -> Iterator[str]:
        """Say what the first environment of each file will download, or that there is none."""
        for why, files in Counter(self._obstacles.get(model) for model in models).items():
            if why:
                yield f"{files} of the files cannot be read as they were saved: {_elsewhere(why)}"
        first = Counter(self._plans[model][0] for model in models if self._plans[model])
        for environment, files in first.items():
            yield from self._describe(environment, files)

    def get(self, models: list[UserModel]) -> dict[UserModel, Reference]:
        found: dict[UserModel, Reference] = {}
        reasons: dict[UserModel, list[str]] = {model: [] for model in models}
        missing_module: set[UserModel] = set()
        tried: Counter[UserModel] = Counter()
        for attempt in range(max(len(self._plans[model]) for model in models)):
            tries = {
                m: self._plans[m][attempt]
                for m in models
                if m not in found and len(self._plans[m]) > attempt and tried[m] < _MAX_TRIES
            }
            for environment, files in Counter(tries.values()).items():
                self._prepare(environment, files)
            saves = {
                m: Save(m.case(in_writer=True), e.name)
                for m, e in tries.items()
                if e.name not in self._broken
            }
            tried.update(saves.keys())
            saved = self._session.saver.save(saves.values(), title="reading the originals")
            for model, environment in tries.items():
                result = saved[saves[model]] if model in saves else None
                if isinstance(result, SavedModel):
                    found[model] = Reference(environment.name, result)
                elif why := _unsuitable_rows(result.exceptions if result else []):
                    found[model] = Reference(environment.name, None, unsuitable=why)
                elif result is not None and result.was_killed:
                    raise CrossloadError(f"{model.name}: {result.problem}.", "Run it again.")
                else:
                    why = self._broken[environment.name] if result is None else result.problem
                    is_first_try = result is not None and tried[model] == 1
                    if result and is_first_try and lacks_module(result.exceptions):
                        missing_module.add(model)
                    # What went wrong in reading says more than an environment that was not built.
                    place = 0 if is_first_try else len(reasons[model])
                    reasons[model].insert(place, f"{environment.name}: {why}")

        lacking = {
            m: Save(m.case(uses_contents=True), self._reader) for m in models if m not in found
        }
        contents = self._session.saver.save(lacking.values(), title="reading the files' contents")
        for model, save in lacking.items():
            result = contents[save]
            writer = CONTENTS if model.identity.is_own_reference else NO_WRITER
            advice = _advice(model, reasons[model], model in missing_module, self._flags)
            if why := self._obstacles.get(model, ""):
                advice = f"Its writer cannot be built here: {_elsewhere(why)}"
            if isinstance(result, SavedModel):
                found[model] = Reference(writer, result, advice)
            else:
                found[model] = Reference(writer, None, advice, result.problem)
        return found

    def _describe(self, environment: Environment, files: int) -> Iterator[str]:
        if environment.interpreter or environment in self._announced:
            return
        self._announced.add(environment)
        try:
            pins = self._session.environments.to_download(environment.name)
        except CrossloadError:
            return  # `_prepare` fails in the same way, and reports it
        if pins is not None and environment.requirements:
            size = disk.format_size(pins.size)
            pinned = sorted(environment.requirements, key=lambda text: "==" not in text)
            yield (
                f"To read {files} of the files as they were saved, this builds Python "
                f"{environment.python} with {', '.join(pinned[:3])}. "
                f"Packages to download: {len(pins)}, about {size} on disk."
            )

    def _prepare(self, environment: Environment, files: int) -> None:
        if environment.name not in self._broken:
            for line in self._describe(environment, files):
                self._progress.note(line)
            try:
                self._session.environments.require(environment.name)
            except CrossloadError as error:
                # The next step for bad input is about a matrix, which this user does not have.
                said = error.problem if isinstance(error, BadInput) else str(error)
                said = said.replace(f"{display(store_matrix().path)}: ", "")
                self._broken[environment.name] = " ".join(said.split())[:600]


def _elsewhere(obstacle: str) -> str:
    return (
        f"{obstacle}. {OTHER_PLATFORM_ADVICE} Or name the environment that wrote it with "
        "--from-python EXE."
    )


def lacks_module(exceptions: list[Raised]) -> bool:
    return any(raised.type == "ModuleNotFoundError" for raised in exceptions)


def _unsuitable_rows(exceptions: list[Raised]) -> str:
    return next((r.message for r in exceptions if r.type.endswith(UnsuitableRows.__name__)), "")


def _advice(
    model: UserModel, reasons: list[str], is_module_missing: bool, flags: Collection[str]
) -> str:
    """It suggests no option that was given."""
    if model.file.main_names and not model.file.script:
        names = ", ".join(model.file.main_names)
        return f"It needs {names} from the script that saved it: give that with --script FILE."
    if "--from-python" in flags and reasons:
        lacks_code = is_module_missing and model.unknown_modules and "--writer-path" not in flags
        advice = " Give the code as it was with --writer-path DIR." if lacks_code else ""
        return f"The Python of --from-python did not read it cleanly ({reasons[0]}).{advice}"
    ways = [way for way in ("--with PACKAGE", "--path DIR") if way.split()[0] not in flags]
    # Where no environment was tried, nothing shows that what was supplied falls short.
    if model.unknown_modules and (is_module_missing or (not reasons and len(ways) == 2)):
        advice = f"supply it with {' or '.join(ways)}" if ways else "it was not found"
        return f"It needs the module {', '.join(model.unknown_modules)}: {advice}."
    tried = (
        f"No environment read it cleanly ({reasons[0]})"
        if reasons
        else "The file does not say which versions wrote it"
    )
    return f"{tried}. Name the environment that wrote it with --from-python EXE."
