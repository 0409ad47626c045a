"""Refresh plugins' releases.toml from the user's package index.

python -m crossload.commands.release_data [PLUGIN ...]
"""

import sys
from pathlib import Path

import click
import tomlkit

from crossload.commands.user_files.models import library_named
from crossload.environments.index import published_files
from crossload.environments.wheel_tags import pythons_with_wheels
from crossload.errors import CrossloadError
from crossload.portable import registry
from crossload.portable.library import Library
from crossload.portable.platforms import PLATFORMS
from crossload.storage import display
from crossload.storage.writing import write_atomically

_HEADER = "Written by `python -m crossload.commands.release_data`. Do not edit."


def refresh(library: Library) -> Path:
    """Write the library's releases.toml, or leave it as it is if any distribution fails."""
    document = tomlkit.document().add(tomlkit.comment(_HEADER))
    for distribution in dict.fromkeys(library.distributions.values()):
        releases = tomlkit.table()
        for version, files in sorted(published_files(distribution, Path.cwd()).items()):
            if times := [file.upload_time for file in files if file.upload_time]:
                date = min(times).date()
                releases[str(version)] = facts = tomlkit.inline_table()
                facts.update(date=date, pythons=pythons_with_wheels(files, date, ".*"))
                for name, platform in PLATFORMS.items():
                    if (own := pythons_with_wheels(files, date, platform.tags)) != facts["pythons"]:
                        facts[name] = own
            else:
                click.echo(f"left out {distribution} {version}: it has no upload time", err=True)
        if not releases:
            raise CrossloadError(
                f"The index has no release of {distribution} with an upload time.",
                "Check the name in `distributions`, or use an index that gives upload times.",
            )
        document[distribution] = releases
    path = library.folder / "releases.toml"
    write_atomically(path, tomlkit.dumps(document))
    return path


@click.command()
@click.argument("names", metavar="[PLUGIN]...", nargs=-1)
def main(names: tuple[str, ...]) -> None:
    """Write releases.toml beside each plugin's module. The default is the built-in plugins."""
    built_in = [lib for lib in registry.libraries() if lib.__module__.startswith("crossload.")]
    try:
        for library in [library_named(name) for name in names] or built_in:
            click.echo(f"wrote {display(refresh(library))}")
    except (CrossloadError, OSError) as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(getattr(error, "exit_status", CrossloadError.exit_status))


if __name__ == "__main__":
    main()
