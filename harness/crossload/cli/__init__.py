"""The command line. Each command imports the pipeline when it runs, so that --help is quick."""

import atexit
import errno
import gc
import io
import os
import signal
import sys
import warnings
from typing import NoReturn

import click

import crossload
from crossload.cli import files, golden, init, maintenance, options, running, triage
from crossload.cli.output import echo
from crossload.errors import BadInput, CrossloadError, ExitStatus
from crossload.portable.errors import LoadError
from crossload.redaction import without_url_secrets


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(crossload.__version__, prog_name="crossload")
def commands() -> None:
    """Will a saved model still load, and still be the same model, after an upgrade?

    Exit status: 0 all as expected, 1 findings, 2 bad usage or input, 3 could not finish.
    """


for command in (
    *running.COMMANDS,
    *maintenance.COMMANDS,
    *files.COMMANDS,
    triage.why,
    golden.golden,
    init.init,
):
    commands.add_command(command)


def _log_commands(context: click.Context, _: click.Parameter, is_verbose: bool) -> None:
    if is_verbose:
        import logging

        context.meta[options.VERBOSE] = True
        logging.basicConfig(format="crossload: %(message)s")
        logging.getLogger("crossload").setLevel(logging.DEBUG)


def _add_verbose(command: click.Command) -> None:
    text = "Show details, each command that is run, and the traceback of a plugin that fails."
    click.option(
        "-v", "--verbose", is_flag=True, expose_value=False, callback=_log_commands, help=text
    )(command)
    for child in getattr(command, "commands", {}).values():
        _add_verbose(child)


_add_verbose(commands)


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that workers are ended too
    gc.set_threshold(100_000)  # a warm run mostly makes small objects that it keeps
    atexit.register(gc.freeze)  # else Python looks through them all again as it ends
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        sys.exit(commands.main(prog_name="crossload", standalone_mode=False) or ExitStatus.OK)
    except click.ClickException as error:
        error.show(shown := io.StringIO())
        click.echo(without_url_secrets(shown.getvalue()), err=True, nl=False)
        sys.exit(ExitStatus.BAD_INPUT)
    except click.Abort:
        _fail(CrossloadError("Interrupted.", "What was finished is kept; run it again to go on."))
    except CrossloadError as error:
        _fail(error)
    except LoadError as error:
        _fail(BadInput(error.problem, error.next_step))
    except OSError as error:
        _fail(_explain(error))
    except Exception:
        import traceback

        traceback.print_exc()  # Python's own status, 1, would read as findings
        _fail(CrossloadError("crossload itself failed.", "Please report the traceback above."))


def _explain(error: OSError) -> CrossloadError:
    from crossload.storage.own_folders import STORE_VARIABLE

    problem = f"{os.fspath(error.filename)}: {error.strerror}." if error.filename else f"{error}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return CrossloadError(problem, "Free some disk; `crossload clean --all` can help.")
    return CrossloadError(
        problem, f"Check that path. If it lies in the store, {STORE_VARIABLE} can name another."
    )


def _fail(error: CrossloadError) -> NoReturn:
    from crossload.reports.summary import as_text

    text = as_text(without_url_secrets(str(error)))
    echo(f"{click.style('error:', fg='red', bold=True)} {text}", err=True)
    sys.exit(error.exit_status)
