"""Check that the tests catch small faults in the code that compares snapshots and gives verdicts.

python tests/mutation/run.py [--sample N] [--seed N] [--jobs N] [--only TEXT]
"""

import argparse
import contextlib
import importlib.abc
import importlib.util
import os
import random
import signal
import sys
import tomllib
from pathlib import Path

import hypothesis.extra.numpy  # noqa: F401  (imported once, before the forks)
import pytest
from mutants import mutants_of

REPOSITORY = Path(__file__).resolve().parents[2]
#: Each module, and the files of tests/verdicts that are likeliest to fail for it.
MODULES = {
    "verdicts.causes": ["test_classify.py"],
    "verdicts.classify": ["test_classify.py", "test_evidence_rules.py"],
    "verdicts.compare": ["test_value_rules.py", "test_classify.py"],
    "verdicts.coverage": ["test_coverage_rules.py"],
    "verdicts.declared": ["test_declared.py"],
    "verdicts.expected": ["test_review.py"],
    "verdicts.growth": ["test_growth_rules.py"],
    "verdicts.mentions": ["test_mentions.py"],
    "verdicts.snapshots": ["test_tensors.py"],
    "verdicts.tensors": ["test_tensors.py"],
    "verdicts.evidence": ["test_evidence_rules.py"],
    "verdicts.values": ["test_value_rules.py", "test_values.py"],
    "results": ["test_review.py"],
}
SETTINGS = tomllib.loads(Path(__file__).with_name("spared.toml").read_text())
#: Of CPU time, so that a busy machine cannot make a mutant look caught.
SECONDS = 60


class Mutating(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, mutant):
        self.mutant = mutant

    def find_spec(self, name, path=None, target=None):
        return importlib.util.spec_from_loader(name, self) if name == self.mutant.module else None

    def exec_module(self, module):
        exec(self.mutant.compile(), vars(module))


def start_tests(mutant):
    """In a fork, which has imported nothing of crossload yet."""
    if child := os.fork():
        return child
    status = 1
    with contextlib.suppress(BaseException):
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        files = [file for likeliest in MODULES.values() for file in likeliest]
        if mutant:
            sys.meta_path.insert(0, Mutating(mutant))
            files = [*MODULES[mutant.module.removeprefix("crossload.")], *files]
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        options = ["-xq", "--tb=no", "--assert=plain", "-pno:cacheprovider"]
        paths = [str(REPOSITORY / "tests/verdicts" / file) for file in dict.fromkeys(files)]
        # One file at a time, as most mutants fail the first, and collecting is slow.
        status = any(pytest.main([*options, path]) for path in paths)
    os._exit(status)


def survivors_of(mutants, jobs):
    waiting, running = list(mutants), {}
    while waiting or running:
        while waiting and len(running) < jobs:
            mutant = waiting.pop()
            running[start_tests(mutant)] = mutant
        child, status = os.wait()
        if status == 0:
            yield running[child]
        del running[child]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sample", type=int, help="how many mutants; by default all")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--only", action="append", help="those whose name has this text")
    options = parser.parse_args()
    mutants = [
        mutant
        for module in MODULES
        for source in [REPOSITORY / "harness/crossload" / f"{module.replace('.', '/')}.py"]
        for mutant in mutants_of(f"crossload.{module}", source.read_text(), SETTINGS["functions"])
        if any(text in str(mutant) for text in options.only or [""])
    ]
    size = min(options.sample or len(mutants), len(mutants))
    mutants = random.Random(options.seed).sample(mutants, size)
    if os.waitpid(start_tests(None), 0)[1]:
        sys.exit("The tests fail without any mutant.")
    harmless = gaps = 0
    for mutant in survivors_of(mutants, options.jobs):
        if str(mutant) in SETTINGS["harmless"]:
            harmless += 1
        else:
            gaps += 1
            print(f"SURVIVED line {mutant.node.lineno} {mutant}", flush=True)
    print(f"{size} mutants: {size - harmless - gaps} caught, {harmless} harmless, {gaps} survived")
    sys.exit(bool(gaps))


if __name__ == "__main__":
    main()
