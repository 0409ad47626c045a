"""Make each environment of the matrix a tox environment, and add `grid` and `golden`."""

import contextlib
import logging
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tox.config.loader.memory import MemoryLoader
from tox.config.types import Command, EnvList
from tox.execute.api import Execute
from tox.execute.local_sub_process import LocalSubProcessExecutor
from tox.execute.request import StdinSource
from tox.report import HandledError
from tox.session.state import State
from tox.tox_env.errors import Fail, Skip
from tox.tox_env.installer import Installer
from tox.tox_env.package import Package
from tox.tox_env.register import REGISTER
from tox.tox_env.runner import RunToxEnv

from crossload.environments.release_search import open_matrix
from crossload.errors import CrossloadError
from crossload.matrix.definition import DEFAULT_LABEL, Matrix
from crossload.matrix.environment import GOLDEN, GRID
from crossload.progress import Progress
from crossload.results import is_free_for_results
from crossload.running.ci import in_ci

if TYPE_CHECKING:
    from crossload.environments.store import Environments
    from crossload.tox_plugin.shared_run import SharedRun

    _Installer = Installer[Any, Any]
else:
    _Installer = Installer  # its type parameters differ between releases of tox

#: Tells an earlier report from a file of the user's.
_PAGE_TITLE = b"<title>crossload report</title>"
_EXEC = ("exec", "e")
_OWN_KEYS = {
    *("commands", "deps", "dependency_groups", "extras", "package", "runner", "skip_install"),
    *("base", "base_python", "basepython", "use_develop", "usedevelop"),
}


def define_environments(path: Path, state: State) -> list[str]:
    """Return their names."""
    try:
        matrix = open_matrix(path, _Logged())
    except CrossloadError as error:
        raise HandledError(str(error)) from None
    REGISTER.add_run_env(CrossloadToxEnv)
    CrossloadToxEnv.matrix, CrossloadToxEnv.state, CrossloadToxEnv.shared_runs = matrix, state, {}

    names = [environment.name for environment in matrix.environments]
    for taken in {GRID, GOLDEN}.intersection(names):
        raise HandledError(f"{path}: tox needs the name {taken!r}. Rename that environment.")
    in_tox = {name: _name_in_tox(state, name) for name in (*names, GRID, GOLDEN)}
    CrossloadToxEnv.names_in_tox = in_tox
    for environment in matrix.environments:
        made_of = [*environment.requirements, *(p.written for p in environment.local_packages)]
        python = f"Python {environment.python}" if environment.python else "an existing environment"
        purpose = "load saved models into" if environment.is_reader else "for `tox exec` only:"
        labels = matrix.labels_of(environment) if environment.is_reader else ()
        description = f"{purpose} {', '.join([python, *made_of])}"
        _define(state, in_tox[environment.name], description, labels=labels)
    _define(
        state,
        in_tox[GRID],
        "show the grid of the environments that ran",
        labels={label for e in matrix.environments for label in matrix.labels_of(e)},
        depends=EnvList([in_tox[name] for name in names]),
        parallel_show_output=True,
    )
    _define(state, in_tox[GOLDEN], f"add golden models: tox -e {in_tox[GOLDEN]} -- ENV")
    # A bare `tox` runs only what is in env_list, and would succeed without having run anything.
    listed = state.conf.core["env_list"].envs
    wanted = [*(e.name for e in matrix.labelled(DEFAULT_LABEL) if e.is_reader), GRID]
    listed.extend([in_tox[name] for name in wanted if in_tox[name] not in listed])
    return list(in_tox.values())


def _name_in_tox(state: State, name: str) -> str:
    """A section that says what to install or run is the project's own, and keeps its name.

    Its commands would otherwise run in place of the cells, and pass.
    """
    source = state.conf._src  # tox has no public way to read a section without defining it
    section = source.get_loader(source.get_tox_env_section(name)[0], {})
    return f"crossload_{name}" if section is not None and _OWN_KEYS & section.found_keys() else name


def _define(state: State, name: str, description: str, **settings: Any) -> None:
    state.conf.memory_seed_loaders[name].append(
        MemoryLoader(
            base=[],  # [testenv] is meant for the project's own checks
            runner=CrossloadToxEnv.id(),
            description=description,
            # All of them: tox and the command line must find the same store, index and Pythons.
            pass_env=["*"],
            allowlist_externals=["*"],
            **settings,
        )
    )


class CrossloadToxEnv(RunToxEnv):
    """Its Python is in crossload's store, which the command line shares."""

    matrix: Matrix
    state: State
    #: By the name in the matrix, and for `grid` and `golden`.
    names_in_tox: dict[str, str]
    #: By the name of each one's first reader.
    shared_runs: dict[str, "SharedRun"]

    @staticmethod
    def id() -> str:
        return "crossload"

    @property
    def executor(self) -> Execute:
        return LocalSubProcessExecutor(self.options.is_colored)

    @property
    def installer(self) -> _Installer:
        return _NoInstaller(self)

    @property
    def runs_on_platform(self) -> str:
        return sys.platform

    @property
    def _external_pkg_tox_env_type(self) -> str:
        raise NotImplementedError

    @property
    def _package_tox_env_type(self) -> str:
        raise NotImplementedError

    def _register_package_conf(self) -> bool:
        return False

    def _build_packages(self) -> list[Package]:
        return []

    @property
    def _own_name(self) -> str:
        return next(own for own, name in self.names_in_tox.items() if name == self.name)

    def _tox_env(self, own_name: str) -> Any:
        return self.state.envs[self.names_in_tox[own_name]]

    def _selected(self) -> list[str]:
        """crossload's own names of those that this tox runs."""
        own = {name: own for own, name in self.names_in_tox.items()}
        return [own[name] for name in self.state.envs.iter() if name in own]

    def _setup_env(self) -> None:
        super()._setup_env()
        arguments: list[str | Path]
        if self._own_name == GOLDEN:
            arguments = ["golden", "add", "-c", self.matrix.path, *self._extra_arguments()]
        elif self._own_name == GRID:
            arguments = self._report_arguments()
        elif self.options.command not in _EXEC and self._only_writes:
            raise Skip("it only saves models, which the readers' environments load")
        elif self._own_name not in self._readers and self.options.command not in _EXEC:
            raise Skip('it has role = "writer", so it runs as a part of each reader')
        else:
            self._results_of(self._own_name).unlink(
                missing_ok=True
            )  # the grid must not show an old one
            if shared := self._shared_run():
                self._take_part_in(shared)
                return
            arguments = self._prepare_reader()
        self.conf.loaders.append(MemoryLoader(commands=[Command(_crossload(arguments))]))

    @property
    def _readers(self) -> set[str]:
        return {e.name for e in self.matrix.environments if e.is_reader}

    @property
    def _only_writes(self) -> bool:
        return not self.matrix.environment(self._own_name).is_reader

    @property
    def _page(self) -> list[str]:
        path = self.matrix.results_path.with_name("report.html")
        is_free = not path.exists() or (path.is_file() and _PAGE_TITLE in path.read_bytes())
        return ["--html", str(path)] if is_free else []

    def _extra_arguments(self) -> tuple[str, ...]:
        return self.state.conf.pos_args(None) or ()

    def _results_of(self, name: str) -> Path:
        return Path(self._tox_env(name).env_dir, "results.json")

    def _report_arguments(self) -> list[str | Path]:
        ran = [self._results_of(name) for name in self._selected() if name in self._readers]
        if not ran:
            return ["report", self.matrix.results_path, *self._page]
        path = self.matrix.results_path
        return [
            "report",
            "--brief",
            *ran,
            *(["--json", str(path)] if is_free_for_results(path) else []),
            *self._page,
        ]

    def _labels_of(self, name: str) -> list[str]:
        chosen = getattr(self.options, "labels", ())
        return [label for label in self._tox_env(name).conf["labels"] if label in chosen]

    @property
    def _is_strict(self) -> bool:
        """Whether a missing Python fails the run."""
        skips = str(getattr(self.options, "skip_missing_interpreters", "")).lower()
        return skips == "false" or (skips != "true" and in_ci())

    def _run_arguments(self, readers: list[str], results: Path) -> list[str | Path]:
        return [
            *("run", "-c", self.matrix.path),
            *(f"--env={name}" for name in readers),
            *(f"--label={label}" for label in self._labels_of(self._own_name)),
            "--require-interpreters" if self._is_strict else "--skip-missing-interpreters",
            *("--json", results),
            *(["--quiet"] if GRID in self._selected() else self._page),
            *self._extra_arguments(),
        ]

    def _prepare_reader(self) -> list[str | Path]:
        arguments = self._run_arguments([self._own_name], self._results_of(self._own_name))
        environments = self._build([self._own_name], recreate=self.conf["recreate"])
        if missing := environments.missing.get(self._own_name):
            if self.options.command not in _EXEC:  # so that the grid shows its cells as skipped
                subprocess.run(_crossload(arguments), capture_output=True)
            raise (Fail if self._is_strict else Skip)(str(missing))
        ready = environments.ready[self._own_name]
        if self.options.command in _EXEC:
            from crossload.environments.executable_stack import stack_variables

            variables = {**stack_variables(ready), **dict(ready.variables)}
            self.conf["set_env"].update(variables, override=False)
        self._paths = [ready.executable.parent]
        return arguments

    def _build(self, names: list[str], *, recreate: bool) -> "Environments":
        from crossload.environments.store import Environments

        try:
            with Environments(self.matrix, _Logged()) as environments:
                environments.prepare(names, recreate=recreate)
        except CrossloadError as error:
            raise Fail(str(error)) from None
        return environments

    def _shared_run(self) -> "SharedRun | None":
        """The run of all the selected readers that would have the same command line."""
        from crossload.tox_plugin.shared_run import SharedRun

        selected = self._selected()
        only_builds = any(getattr(self.options, o, False) for o in ("no_test", "package_only"))
        if GRID not in selected or only_builds or self.options.command in (*_EXEC, "devenv", "d"):
            return None
        known = self._readers
        readers = [
            name
            for name in selected
            if name in known
            and self._labels_of(name) == self._labels_of(self._own_name)
            # One with settings of its own, such as set_env or commands_pre, runs alone.
            and all(isinstance(each, MemoryLoader) for each in self._tox_env(name).conf.loaders)
        ]
        if self._own_name not in readers or len(readers) == 1:
            return None
        return self.shared_runs.setdefault(readers[0], SharedRun(readers))

    def _take_part_in(self, shared: "SharedRun") -> None:
        """Pass or fail by this reader's own cells, as in a run of its own."""
        from crossload.tox_plugin.shared_run import totals

        file = self.env_tmp_dir / "results.json"

        def run() -> int:
            if stale := [n for n in shared.readers if self._tox_env(n).conf["recreate"]]:
                self._build(stale, recreate=True)
            command = _crossload(self._run_arguments(shared.readers, file))
            outcome = self.execute(command, StdinSource.user_only(), show=True, run_id="run")
            return outcome.exit_code or 0

        part = shared.part_of(self._own_name, file, run)
        if part is None:
            logging.error("the run of %s did not finish", ", ".join(shared.readers))
            raise SystemExit(shared.exit_status)
        part.write(self._results_of(self._own_name))
        if (described := part.environments.get(self._own_name)) and described.missing:
            raise (Fail if self._is_strict else Skip)(described.missing)
        if not part.cells:
            raise Skip("the selection has no cell for this reader")
        logging.warning("%s", totals(part))
        if status := part.exit_status():
            raise SystemExit(int(status))  # as tox does for a command that fails


def _crossload(arguments: Iterable[str | Path]) -> list[str]:
    return [sys.executable, "-m", "crossload", *map(str, arguments)]


class _NoInstaller(_Installer):
    def _register_config(self) -> None:
        pass

    def installed(self) -> list[str]:
        return []

    def install(self, arguments: Any, section: str, of_type: str) -> None:
        raise Fail("the packages of this environment are listed in crossload's matrix")


class _Logged(Progress):
    def note(self, message: str) -> None:
        logging.warning("%s", message)

    @contextlib.contextmanager
    def step(self, title: str, total: int | None = None) -> Iterator[Callable[[str], None]]:
        self.note(title)
        yield lambda detail: logging.info("%s", detail)
