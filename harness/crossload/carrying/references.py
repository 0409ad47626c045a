"""Reference snapshots: what each file is, taken in an environment like the one that wrote it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.version import Version

from crossload.carrying.models import Model
from crossload.environments import disk
from crossload.errors import CrossloadError
from crossload.files.recipes import Recipe, recipes_for, sb3_recipe
from crossload.matrix.definition import Environment
from crossload.progress import Progress
from crossload.running.saving import Save, SavedModel
from crossload.running.session import Session
from crossload.storage import digest

GIVEN = "from-python"
#: The writer of a cell that has no reference.
NO_WRITER = "unverified"

_MAX_CANDIDATES = 4
#: The adapter cannot describe a model in a release before this one.
_OLDEST_DESCRIBED = Version("0.11")
#: The first release of each run of releases whose files the last of the run reads as they were.
_ERAS = [Version(version) for version in ("0", "0.11", "1.5", "1.8", "2.0", "2.4")]


@dataclass(frozen=True)
class Reference:
    writer: str
    #: None where not even the file's own contents could be read.
    saved: SavedModel | None
    #: Why no environment gave one, and what to do about that.
    lacking: str = ""


def plan_environments(
    models: list[Model], extra_packages: tuple[str, ...]
) -> dict[Model, list[Environment]]:
    """For each file, the environments to try in turn. The first is shared where it can be."""
    shared: list[Recipe] = []
    plans = {}
    # Files that pin their environment down choose first, the newest of them before the older.
    for model in sorted(models, key=_choosiness, reverse=True):
        is_supplied = not model.unknown_modules or extra_packages or model.settings["paths"]
        # A torch checkpoint does not say which torch wrote it, and any other would prove nothing.
        own = list(recipes_for(model.origin)) if is_supplied and model.kind != "Checkpoint" else []
        own = [
            recipe for recipe in own if not recipe.release or recipe.release >= _OLDEST_DESCRIBED
        ]
        sharable = [recipe for recipe in shared if own and _can_share(model, own[0], recipe)]
        if own and not sharable:
            shared.append(own[0])
        recipes = list(dict.fromkeys([*sharable[:1], *own]))[:_MAX_CANDIDATES]
        plans[model] = [_environment(recipe, extra_packages) for recipe in recipes]
    return plans


def _choosiness(model: Model) -> tuple[bool, Version]:
    found = model.origin.versions.get("stable-baselines3")
    is_stated = found is not None and not found.inferred_from
    return is_stated, Version(found.version if found and is_stated else "0")


def _can_share(model: Model, own: Recipe, other: Recipe) -> bool:
    if own.release is None or other.release is None:
        return own == other
    if model.origin.pythons and other.python != own.python:
        return False
    if sb3_recipe(model.origin, other.release, other.python) is None:
        return False
    is_stated, _ = _choosiness(model)
    same_era = all((own.release >= first) == (other.release >= first) for first in _ERAS)
    is_old_her = model.settings["class"].endswith(":HER")
    return not is_old_her and (not is_stated or (same_era and other.release >= own.release))


def _environment(recipe: Recipe, extra_packages: tuple[str, ...]) -> Environment:
    return Environment(
        f"{recipe.name}_{digest(repr(recipe), extra_packages)[:4]}",
        python=recipe.python,
        requirements=recipe.packages,
        as_of=recipe.as_of,
        without_dependencies=recipe.without_dependencies,
        needs=recipe.needs,
        additions=extra_packages,
    )


class References:
    def __init__(
        self,
        session: Session,
        plans: dict[Model, list[Environment]],
        reader: str,
        progress: Progress,
    ) -> None:
        self._session = session
        self._plans = plans
        self._reader = reader
        self._progress = progress
        self._announced: set[Environment] = set()
        self._broken: dict[str, str] = {}

    def announce(self, models: list[Model]) -> Iterator[str]:
        """What the first try for each will download."""
        first = Counter(self._plans[model][0] for model in models if self._plans[model])
        for environment, files in first.items():
            yield from self._describe(environment, files)

    def get(self, models: list[Model]) -> dict[Model, Reference]:
        found: dict[Model, Reference] = {}
        reasons: dict[Model, list[str]] = {model: [] for model in models}
        for attempt in range(_MAX_CANDIDATES):
            tries = {
                m: self._plans[m][attempt]
                for m in models
                if m not in found and len(self._plans[m]) > attempt
            }
            for environment, files in Counter(tries.values()).items():
                self._prepare(environment, files)
            saves = {
                m: Save(m.case(), e.name) for m, e in tries.items() if e.name not in self._broken
            }
            saved = self._session.saver.save(saves.values(), title="reading the originals")
            for model, environment in tries.items():
                result = saved[saves[model]] if model in saves else None
                if isinstance(result, SavedModel):
                    found[model] = Reference(environment.name, result)
                elif result is not None and result.was_killed:
                    raise CrossloadError(f"{model.name}: {result.problem}.", "Run it again.")
                else:
                    why = self._broken[environment.name] if result is None else result.problem
                    reasons[model].append(f"{environment.name}: {why}")

        lacking = {m: Save(m.case("Contents"), self._reader) for m in models if m not in found}
        contents = self._session.saver.save(lacking.values(), title="reading the files' contents")
        for model, save in lacking.items():
            result = contents[save]
            saved_model = result if isinstance(result, SavedModel) else None
            found[model] = Reference(NO_WRITER, saved_model, _advice(model, reasons[model]))
        return found

    def _describe(self, environment: Environment, files: int) -> Iterator[str]:
        if environment.interpreter or environment in self._announced:
            return
        self._announced.add(environment)
        try:
            pins = self._session.environments.to_download(environment.name)
        except CrossloadError:
            return  # `_prepare` meets it again, and tells
        if pins is not None:
            large = "".join(
                f", {n} {pins[n]} among them" for n in ("torch", "tensorflow") if n in pins
            )
            size = disk.format_size(disk.size_of(pins))
            yield (
                f"To read {files} of the files as they were saved, this builds Python "
                f"{environment.python} with {', '.join(environment.requirements[:3])}. "
                f"It downloads {len(pins)} packages{large}: up to {size} on disk."
            )

    def _prepare(self, environment: Environment, files: int) -> None:
        if environment.name not in self._broken:
            for line in self._describe(environment, files):
                self._progress.note(line)
            try:
                self._session.environments.require(environment.name)
            except CrossloadError as error:
                self._broken[environment.name] = " ".join(str(error).split())[:400]


def _advice(model: Model, reasons: list[str]) -> str:
    if model.unknown_modules and (not reasons or "No module named" in reasons[0]):
        modules = ", ".join(model.unknown_modules)
        return f"It needs the module {modules}: supply it with --with PACKAGE or --path DIR."
    tried = (
        f"No environment read it cleanly ({reasons[0]})"
        if reasons
        else "It does not show what wrote it"
    )
    return f"{tried}. Name the environment that wrote it with --from-python EXE."
