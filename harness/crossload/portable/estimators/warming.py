"""Fill crossload's caches for the discovered classes. None of their code runs: each cell must."""

from __future__ import annotations

import importlib

from crossload.portable import registry
from crossload.portable.estimators.finding import estimators_in
from crossload.portable.pickled.case import PickleCase
from crossload.portable.repairs.stored import parameters_of
from crossload.portable.saved_state.source import usable_methods
from crossload.portable.snapshot.attributes import stored_names
from crossload.portable.unknown_code import distribution_of, package_of
from crossload.portable.uses import public_members


def warm_up(module: str) -> None:
    importlib.import_module("crossload.portable.saved_state.diff")
    importlib.import_module("crossload.portable.worker.rehearsal")
    registry.libraries()
    found = estimators_in(module)
    PickleCase.warm_up()  # only now are the libraries that it is built on imported
    for estimator in found.classes.values():
        public_members(estimator)
        usable_methods(estimator)
        parameters_of(estimator)
        for base in estimator.__mro__:
            stored_names(base)
            distribution_of(package_of(base))
