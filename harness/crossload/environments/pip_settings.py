"""The user's index and certificate settings for pip, as pip itself reports them."""

import functools
import os
import shutil
import sys

import msgspec

from crossload.environments.commands import clean_variables, run_command
from crossload.errors import BadInput

# `pip config list` does not say which file wins, so ask the option parser, as pip-tools does.
_QUERY = """
import sys
sys.path[:] = filter(None, sys.path)
import json
from pip._internal.cli import cmdoptions, parser
install = parser.ConfigOptionParser(name="install", add_help_option=False)
for group in (cmdoptions.general_group, cmdoptions.index_group):
    install.add_option_group(cmdoptions.make_option_group(group, install))
options = install.parse_args([])[0]
print("\\n" + json.dumps(vars(options), default=repr))
"""


class PipSettings(msgspec.Struct, frozen=True):
    index_url: str
    extra_index_urls: list[str]
    find_links: list[str]
    no_index: bool | int
    trusted_hosts: list[str]
    cert: str | None
    client_cert: str | None
    proxy: str | None
    keyring_provider: str = "auto"


def pip_settings() -> PipSettings:
    return _ask_pip(tuple(clean_variables().items()))


@functools.cache
def _ask_pip(variables: tuple[tuple[str, str], ...]) -> PipSettings:
    # The pip on PATH comes first, because the active environment can have a pip.conf of its own.
    for python in filter(None, (shutil.which("python"), sys.executable)):
        answer = run_command([python, "-B", "-c", _QUERY], variables=dict(variables))
        if answer.returncode == 0:
            return msgspec.json.decode(answer.stdout.splitlines()[-1], type=PipSettings)
    output = os.fsdecode(answer.stdout + answer.stderr).strip()[-600:]
    raise BadInput(
        f"pip could not report its index settings:\n{output}",
        "Fix pip's configuration. `pip config debug` lists its files.",
    )
