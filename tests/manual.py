"""Read the manual's code blocks, and run its sessions."""

import os
import re
import shlex
import subprocess
import sys

from support import REPOSITORY

BLOCK = re.compile(
    r"(?:^`(?P<file>[^`]+)`(?P<added>, added)?:\n\n)?^```(?P<kind>\w+)\n(?P<text>.*?)^```",
    re.M | re.S,
)


def blocks(page):
    return list(BLOCK.finditer((REPOSITORY / "docs" / page).read_text(encoding="utf-8")))


def check_sessions(project, block, *more_arguments, **options):
    for session in re.split(r"^\$ ", block["text"], flags=re.M)[1:]:
        command, *shown = session.splitlines()
        check_session(
            project, f"{command} {shlex.join(map(str, more_arguments))}", *shown, **options
        )


def check_session(project, command, *shown, python=sys.executable):
    """`...` stands for any text. What follows a prompt of pdb is typed."""
    program, *arguments = shlex.split(command)
    if program == "git":
        project.git(*arguments)
        return
    typed = [line.removeprefix("(Pdb) ") for line in shown if line.startswith("(Pdb) ")]
    done = subprocess.run(
        [python, "-m", program, *arguments],
        cwd=project.folder,
        env=project.variables,
        input="\n".join([*typed, ""]),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    fails = bool(typed) or any(line.startswith("FAILED") for line in shown)
    assert done.returncode == int(fails), done.stdout
    lines = done.stdout.replace("(Pdb) ", "").replace(os.sep, "/").splitlines()
    for line in (line for line in shown if not line.startswith("(Pdb) ")):
        pattern = ".*".join(map(re.escape, line.split("...")))
        assert any(re.fullmatch(pattern, printed) for printed in lines), done.stdout
