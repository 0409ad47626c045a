"""Notice an environment that did not save a file. A record from there would hide a change."""

from collections.abc import Collection, Mapping

from crossload.commands.user_files.models import UserModel
from crossload.commands.user_files.origin import agrees, with_pins
from crossload.commands.user_files.pins import pin_files_of
from crossload.commands.user_files.ranges import PYTHON, minor


def contradiction(model: UserModel, here: Mapping[str, str], mattering: Collection[str]) -> str:
    """Return what shows it, if anything does. `mattering` are distributions' names."""
    origin = model.origin
    if model.runs_bytecode and minor(here[PYTHON]) not in origin.pythons:
        return f"its bytecode is that of Python {' or '.join(origin.pythons)}"
    for name, found in origin.versions.items():
        version = here.get(name, "").partition("+")[0]
        is_other = minor(found.version) != minor(version) if found.is_exact else False
        is_outside = version and not found.is_exact and not agrees(origin, name, version)
        if (
            version
            and name not in (PYTHON, *origin.runtimes)
            and ((is_other and found.is_stated) or is_outside)
        ):
            return f"the file shows {name} {found.version}, and this is {version}"
    given = model.supplied.writer.pins
    files = [given] if given else [one for one in pin_files_of(model.path, None) if one.is_dated]
    pins = with_pins(origin, files, {}, [minor(here[PYTHON])], mattering).pins
    for name in (name for name in mattering if name in pins and name in here):
        if minor(pins[name].version) != minor(here[name]):
            return (
                f"{pins[name].evidence} has {name} {pins[name].version}, and this is {here[name]}"
            )
    return ""
