"""The git history of a package that an environment builds from source. It is only read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from crossload.environments.git import ask_git, commit_named, repository_with, run_git
from crossload.environments.installed import ReadyEnvironment
from crossload.matrix.environment import Environment, GitPackage, LocalPackage
from crossload.progress import Progress

_VERSION_FILES = ("pyproject.toml", "setup.*", "*version*", "*__init__.py", "*__about__.py")


@dataclass(frozen=True)
class History:
    #: With a commit as its `ref`, this builds the package as it was then.
    package: GitPackage
    repository: Path
    #: The commit that is checked out, or locked.
    head: str

    @property
    def is_shallow(self) -> bool:
        return ask_git(self.repository, "rev-parse", "--is-shallow-repository") == "true"

    def commit(self, ref: str) -> str:
        return commit_named(self.repository, ref)

    def commit_of_version(self, version: str) -> str:
        """By its tag, or by the hash in a version such as 1.2.dev3+g1a2b3c4."""
        if found := re.search(r"\+.*\bg([0-9a-f]{7,})\b", version):
            return self.commit(found[1])
        tags = ask_git(self.repository, "for-each-ref", "--format=%(refname)", "refs/tags").split()
        named = [tag for tag in tags if self._names(tag.removeprefix("refs/tags/"), version)]
        return self.commit(max(named, key=len)) if named else ""  # mylib-1.0 before v1.0

    def commits_stating(self, version: str) -> tuple[str, str] | None:
        """Where there is no tag: the first and the last commit whose source gives this version."""
        number = re.escape(version)
        named = """_*[Vv][Ee][Rr][Ss][Ii][Oo][Nn]_*[^=]*= *["']?"""
        line = f"""^[[:space:]]*({named})?{number}["',]*[[:space:]]*$"""
        folder = f"{self.package.subdirectory}/".lstrip("/")
        files = [f":(icase){folder}{pattern}" for pattern in _VERSION_FILES]
        options = ["--first-parent", "--reverse", "--format=%H", "--no-patch", f"-G{line}"]
        edits = ask_git(self.repository, "log", *options, self.head, "--", *files).split()
        if not edits:
            return None
        is_current = ask_git(self.repository, "grep", "-lE", line, self.head, "--", *files)
        return edits[0], self.head if is_current else self.commit(f"{edits[-1]}^")

    def _names(self, tag: str, version: str) -> bool:
        found = re.fullmatch(r"(.*?)[-_/@=]*v?(\d+[._]\d.*)", tag, re.IGNORECASE)
        prefixes = ("", "rel", "release", "releases", "version", self.package.name)
        try:
            return bool(
                found
                and canonicalize_name(found[1]) in (*prefixes, self.package.subdirectory)
                and Version(found[2].replace("_", ".")) == Version(version)
            )
        except InvalidVersion:
            return False

    def common_ancestor(self, one: str, other: str) -> str:
        return ask_git(self.repository, "merge-base", one, other)

    def mainline(self, commit: str) -> list[str]:
        """It and its first parents, newest first."""
        return run_git(self.repository, "rev-list", "--first-parent", commit, "--").split()

    def parents(self, commit: str) -> list[str]:
        return run_git(self.repository, "rev-parse", f"{commit}^@").split()

    def between(self, good: Iterable[str], bad: str) -> list[str]:
        """What `bad` has and no good commit has; first the one that halves them best."""
        limits = [bad, *(f"^{commit}" for commit in good), "--"]
        lines = run_git(self.repository, "rev-list", "--bisect-all", *limits).splitlines()
        return [line.split()[0] for line in lines]

    def describe(self, commit: str) -> tuple[str, str]:
        """Its date and its subject."""
        options = ["--no-patch", "--no-show-signature", "--format=%cs %s"]
        date, _, subject = run_git(self.repository, "show", *options, commit, "--").partition(" ")
        return date, subject

    def uncommitted(self, leave_out: Iterable[Path]) -> list[str]:
        """The package's files that differ from the last commit."""
        options = ["--porcelain", "-z", "--no-renames", "--untracked-files=all"]
        listed = ask_git(
            self.repository, "status", *options, "--", self.package.subdirectory or "."
        )
        names = [entry[3:] for entry in listed.split("\0") if entry]
        own = list(leave_out)
        return [n for n in names if not any(map((self.repository / n).is_relative_to, own))]


def trees_of(environment: Environment, ready: ReadyEnvironment) -> dict[str, LocalPackage]:
    folders = [package for package in environment.local_packages if package.path.is_dir()]
    return dict(zip(ready.working_trees, folders, strict=True))


def histories_of(
    environment: Environment, ready: ReadyEnvironment, progress: Progress
) -> dict[str, History]:
    found = {}
    for package in environment.git_packages:
        head = dict(ready.commits)[package.name]
        found[package.name] = History(package, repository_with(package, head, progress), head)
    for name, tree in trees_of(environment, ready).items():
        top, head = (
            ask_git(tree.path, "rev-parse", "--show-toplevel"),
            commit_named(tree.path, "HEAD"),
        )
        if top and head and ask_git(tree.path, "ls-files"):
            folder = ask_git(tree.path, "rev-parse", "--show-prefix").rstrip("/")
            package = GitPackage(name, tree.extras, top, head, folder, tree.written, Path(top))
            found[name] = History(package, Path(top), head)
    return found
