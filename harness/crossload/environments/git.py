"""Run git, and build a package from a commit in a clone. A user's repository is only read."""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import filelock

from crossload.environments.commands import run_command
from crossload.environments.interpreters import Interpreter
from crossload.environments.uv import UvFailed, run_uv
from crossload.errors import BadInput, CrossloadError
from crossload.matrix.environment import GitPackage, LocalPackage
from crossload.portable.formats.signatures import encoding_of
from crossload.progress import Progress
from crossload.reaper import marked
from crossload.redaction import without_url_secrets
from crossload.storage import digest, display
from crossload.storage.own_folders import store_folder
from crossload.storage.temporary import temporary_folder
from crossload.storage.writing import write_atomically

#: git sets these for a hook, and they would point every command at the user's repository.
_REPOSITORY_VARIABLES = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)"
)
_EVERY_REF = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


class GitFailed(Exception):
    pass


def git_folder() -> Path:
    return store_folder() / "git"


def run_git(folder: Path, *arguments: str | Path) -> str:
    """The output. A failure raises GitFailed."""
    return _git(folder, arguments, marked(os.environ)).decode(errors="replace").rstrip()


def ask_git(folder: Path, *arguments: str | Path) -> str:
    """For a query. The answer is empty without git, outside a repository, or where it has none."""
    try:
        return os.fsdecode(_git(folder, arguments, os.environ)).rstrip()
    except GitFailed:
        return ""


def text_at(repository: Path, commit: str, path: str) -> str:
    """A file as it was at a commit; empty if it was not there."""
    try:
        raw = _git(repository, ["show", f"{commit}:{path}"], os.environ)
    except GitFailed:
        return ""
    return raw.decode(encoding_of(raw), errors="replace").replace("\r\n", "\n")


def _git(folder: Path, arguments: Iterable[str | Path], inherited: Mapping[str, str]) -> bytes:
    if not shutil.which("git"):
        raise GitFailed("git is not on PATH")
    variables = {k: v for k, v in inherited.items() if not _REPOSITORY_VARIABLES.fullmatch(k)}
    # Without the first, `git status` would rewrite the user's index.
    variables.update(GIT_OPTIONAL_LOCKS="0", GIT_TERMINAL_PROMPT="0")
    command: list[str | Path] = ["git", "-C", folder, "-c", f"core.hooksPath={os.devnull}"]
    has_own_files = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
    if has_own_files and not (folder / ".git").exists():
        command.append("--git-dir=.")  # safe.bareRepository=explicit demands it
    ended = run_command([*command, *arguments], variables=variables)
    if ended.returncode:
        raise GitFailed(without_url_secrets(ended.stderr.decode(errors="replace").strip()))
    return ended.stdout


def commit_named(repository: Path, ref: str) -> str:
    return ask_git(repository, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}")


def resolve_ref(package: GitPackage, progress: Progress) -> str:
    """The commit that the package's tag, branch or hash names today."""
    return _fetch(package, package.ref, progress)


def repository_with(package: GitPackage, commit: str, progress: Progress) -> Path:
    """The network is used only where the commit was never fetched."""
    if not commit_named(_repository(package), commit):
        _fetch(package, commit, progress)
    return _repository(package)


def _repository(package: GitPackage) -> Path:
    return package.folder or git_folder() / "mirrors" / digest(package.url)


def _fetch(package: GitPackage, ref: str, progress: Progress) -> str:
    repository = _repository(package)
    if package.folder:
        if commit := commit_named(repository, ref):
            return commit
        raise BadInput(
            f"{package.written!r}: {display(repository)} has no tag, branch or commit {ref!r}.",
            "Check the name. A shallow clone needs `git fetch --unshallow --tags`.",
        )
    repository.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{repository}.lock"), progress.step(f"fetching {package.name}"):
        try:
            run_git(repository, "init", "--quiet", "--bare")
            run_git(repository, "config", "remote.origin.url", package.url)
            # All of them, because a version is often made from the nearest tag.
            run_git(repository, "fetch", "--quiet", "--prune", "origin", *_EVERY_REF)
        except GitFailed as failure:
            raise CrossloadError(
                f"{package.written!r} cannot be fetched. git says: {failure}",
                "Check the URL, the network, and that `git clone` works without a prompt.",
            ) from None
        if ref != "HEAD" and (commit := commit_named(repository, ref)):
            return commit
        with contextlib.suppress(GitFailed):  # HEAD, a pull request, or a commit on no branch
            run_git(repository, "fetch", "--quiet", "origin", f"+{ref}:refs/asked/{digest(ref)}")
            if commit := commit_named(repository, f"refs/asked/{digest(ref)}"):
                return commit
    raise BadInput(
        f"{package.written!r}: the repository has no tag, branch or commit {ref!r}.",
        "Check the name. If a locked commit is gone, run `crossload lock`.",
    )


def wheel_at(
    package: GitPackage, commit: str, python: Interpreter | None, project: Path, progress: Progress
) -> LocalPackage:
    """The package as a wheel in the store, built on first use."""
    repository = repository_with(package, commit, progress)
    tags = ask_git(repository, "tag", "--merged", commit)  # they can decide the version
    key = digest(commit, package.subdirectory, tags, python and python.build)
    folder = git_folder() / "wheels" / key
    if not any(folder.glob("*.whl")):
        with progress.step(f"building {package.name} at {commit[:10]}"):
            try:
                with _checkout(repository, commit) as tree:
                    into, source = tree.parent / "built", tree / package.subdirectory
                    builder = python.executable if python else sys.executable
                    run_uv("build", "--python", builder, "-o", into, source, cwd=project)
                    built = next(into.glob("*.whl"))
                    write_atomically(folder / built.name, built.read_bytes())
            except GitFailed as failure:
                raise UvFailed(f"commit {commit[:10]} cannot be checked out: {failure}") from None
    return LocalPackage(next(folder.glob("*.whl")), package.extras, package.written)


@contextlib.contextmanager
def _checkout(repository: Path, commit: str) -> Iterator[Path]:
    """A clone, and not a worktree, which would be recorded in the user's repository."""
    with temporary_folder() as scratch:
        tree = Path(scratch, "checkout")
        options = ["--quiet", "--shared", "--no-checkout", "--origin=origin"]
        run_git(scratch, "clone", *options, repository, tree)
        # For a submodule with a relative URL, and for the files that a partial clone lacks.
        for setting in ("remote.origin.url", "remote.origin.promisor"):
            if value := ask_git(repository, "config", "--get", setting):
                run_git(tree, "config", setting, value)
        run_git(tree, "checkout", "--quiet", "--detach", commit)
        _add_submodules(tree, repository)
        yield tree


def _add_submodules(tree: Path, repository: Path) -> None:
    """From the user's own checkout of each, where there is one."""
    listed = ask_git(tree, "config", "-z", "--file=.gitmodules", "--get-regexp", r"\.path$")
    for key, _, path in (line.partition("\n") for line in listed.split("\0") if line):
        own = []
        if (repository / path / ".git").exists():
            url = f"{key.removesuffix('path')}url={repository / path}"
            own = ["-c", url, "-c", "protocol.file.allow=always"]
        run_git(tree, *own, "submodule", "--quiet", "update", "--init", "--recursive", "--", path)
