"""Print crossload's public interface as JSON. `interface.json` is its output for a release."""

import inspect
import json
import re
import subprocess
import sys

import click

import crossload
from crossload.cli import commands


def parameters(function):
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # inherited from a built-in
        return []
    return [[p.name, p.kind.name, p.default is p.empty] for p in found]


def python_names():
    for module in (crossload, crossload.schedules):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            yield path, parameters(value) if callable(value) else []
            for member in dir(value) if inspect.isclass(value) else ():
                if member == "__call__" or not (member[0] == "_" or hasattr(Exception, member)):
                    found = getattr(value, member)
                    yield f"{path}.{member}", parameters(found) if inspect.isroutine(found) else []


def flags(command, path):
    yield path
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            value = "" if parameter.is_flag else " VALUE"
            yield from (f"{path} {o}{value}" for o in [*parameter.opts, *parameter.secondary_opts])
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from flags(command.get_command(context, name), f"{path} {name}")


def pytest_flags():
    text = subprocess.check_output([sys.executable, "-m", "pytest", "--help"], text=True)
    return {f"pytest {flag}" for flag in re.findall(r"--crossload[\w-]*", text)}


if __name__ == "__main__":
    found = sorted({*flags(commands, "crossload"), *pytest_flags()})
    names = ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in python_names())
    print(f'{{"flags": {json.dumps(found, indent=0)},\n"names": {{\n{names}\n}}}}')
