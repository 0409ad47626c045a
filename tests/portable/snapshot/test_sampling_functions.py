"""The limit on a sampled call stops a search that never ends, and nothing else."""

import importlib

from crossload.portable.snapshot import functions


def samples_of(function):
    return functions.sample(function, [1.0], lambda result: result, is_schedule=False)


def test_what_a_first_call_imports_does_not_count(tmp_path, monkeypatch):
    (tmp_path / "slow_to_import.py").write_text("for number in range(9000):\n    pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    found = samples_of(lambda value: importlib.import_module("slow_to_import").number + value)
    assert found["2"] == 9001


def test_a_call_that_never_ends_is_stopped():
    def search(value):
        while value < 0:
            value *= 1.0
        return value

    assert "-1" not in samples_of(search)
