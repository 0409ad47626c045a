"""Make sure that golden models of a working tree are filed under the release that wrote them."""

import re

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from crossload.commands.golden.provenance import Tree
from crossload.environments.git import ask_git
from crossload.environments.installed import ReadyEnvironment
from crossload.errors import BadInput
from crossload.golden.manifest import GoldenFolder, Provenance
from crossload.storage import display

_FILES_SHOWN = 3
_TAG = re.compile(r"(?:(?P<prefix>.+?)[-_/@])??v?(?P<version>\d+\.\d[\w.!+-]*)")


def folder_name(ready: ReadyEnvironment) -> str:
    """A working tree keeps its name from release to release, so its version names the folder."""
    versions = [f"{name}_{ready.packages[name]}" for name in ready.working_trees]
    return "+".join(versions).replace("!", ".")


def refuse_dirty(trees: list[Tree]) -> None:
    for tree in trees:
        if tree.changes:
            rest = len(tree.changes) - _FILES_SHOWN
            files = ", ".join(tree.changes[:_FILES_SHOWN]) + (f" and {rest} more" * (rest > 0))
            raise BadInput(
                f"The working tree of {tree.name} is dirty: {files} changed since commit "
                f"{tree.commit[:10]}, so no release has this code. Nothing was added.",
                "Commit or stash the changes, or pass --allow-dirty.",
            )


def refuse_other_version(trees: list[Tree]) -> None:
    """A tag that the version does not follow. One package of a repository may be the tagged one."""
    for tree in trees:
        tags = _release_tags(tree)
        built = {_public(other.version) for other in trees if other.commit == tree.commit}
        if tags and not built & {*tags.values()}:
            is_edited = ask_git(tree.folder, "status", "--porcelain", "-uno")
            cause = (
                "Commit your changes before the tag: a version that comes from git counts them all."
                if is_edited and Version(tree.version).is_devrelease
                else "Set the version and tag again. Install an editable package again too."
            )
            raise BadInput(
                f"The commit is tagged {', '.join(tags)}, but {tree.name} builds as version "
                f"{tree.version}. Nothing was added.",
                f"{cause} Or name the folder yourself, with --as NAME.",
            )


def _public(version: str) -> Version:
    return Version(Version(version).public)


def _release_tags(tree: Tree) -> dict[str, Version]:
    tags = {}
    for tag in ask_git(tree.folder, "tag", "--points-at", "HEAD").split() if tree.commit else ():
        found = _TAG.fullmatch(tag)
        if found and canonicalize_name(found["prefix"] or "") in ("", "release", tree.name):
            try:
                tags[tag] = _public(found["version"])
            except InvalidVersion:
                continue
    return tags


def refuse_other_code(folder: GoldenFolder, now: Provenance) -> None:
    """A version that was not raised would file later code under the last release."""
    for place in {model.provenance for model in folder.manifest.cases.values()}:
        before = folder.manifest.provenance[place]
        for name in before.sources.keys() & now.sources.keys():
            old, new = before.sources[name], now.sources[name]
            is_same_commit = old.commit == new.commit != "" and not (before.dirty or now.dirty)
            is_other_code = old.content != new.content and not (is_same_commit or new.editable)
            if is_other_code or before.packages.get(name) != now.packages.get(name):
                at = f", at commit {old.commit[:10]}" if old.commit else ""
                raise BadInput(
                    f"{display(folder.path)}: was written by other code of {name} "
                    f"{before.packages.get(name)}{at}. Nothing was added.",
                    "Raise the version, name another folder with --as NAME, or pass --replace.",
                )
