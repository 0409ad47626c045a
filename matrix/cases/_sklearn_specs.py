"""Describe an estimator once, and build it in any release of scikit-learn from 0.20 on."""

import functools
import importlib
import inspect
import re
import warnings

import sklearn

RELEASE = tuple(map(int, re.findall(r"\d+", sklearn.__version__)[:2]))
#: What a setting is called in the releases that lack its usual name.
OTHER_NAMES = {"estimator": "base_estimator", "sparse_output": "sparse", "max_iter": "n_iter"}
_MODULES = """calibration cluster compose covariance cross_decomposition decomposition
    discriminant_analysis dummy ensemble feature_extraction feature_extraction.image
    feature_extraction.text feature_selection frozen gaussian_process gaussian_process.kernels
    impute isotonic kernel_approximation kernel_ridge linear_model manifold mixture model_selection
    multiclass multioutput naive_bayes neighbors neural_network pipeline preprocessing
    random_projection semi_supervised svm tree"""
_EXPERIMENTAL = ("hist_gradient_boosting", "iterative_imputer", "halving_search_cv")


class Unavailable(Exception):
    """This release lacks a class or a feature that the model needs."""


def since(major, minor, new, old):
    return new if (major, minor) <= RELEASE else old


@functools.lru_cache(maxsize=None)
def public_modules():
    names = [f"experimental.enable_{name}" for name in _EXPERIMENTAL] + _MODULES.split()
    modules = []
    for name in names:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                modules.append(importlib.import_module(f"sklearn.{name}"))
            except ImportError:
                continue
    return modules


def public(name):
    for module in public_modules():
        if name in vars(module):
            return vars(module)[name]
    raise Unavailable(f"scikit-learn {sklearn.__version__} has no {name}")


class Spec:
    """A class by name, with its arguments. A setting that a release lacks is left out there."""

    def __init__(self, class_name, *arguments, **settings):
        self.class_name, self.arguments, self.settings = class_name, arguments, settings

    def make(self):
        estimator_class = public(self.class_name)
        accepted = inspect.signature(estimator_class.__init__).parameters
        usable = {name for name, item in accepted.items() if str(item.default) != "deprecated"}
        settings = {}
        for name, value in {"random_state": 7, **self.settings}.items():
            spelling = name if name in usable else OTHER_NAMES.get(name)
            if spelling in usable:
                settings[spelling] = _made(value)
        return estimator_class(*_made(self.arguments), **settings)


class Function(Spec):
    """One of scikit-learn's public functions."""

    def make(self):
        return public(self.class_name)


class Since(Spec):
    """A model that needs a feature of a later release."""

    def __init__(self, major, minor, spec):
        self.release, self.spec = (major, minor), spec

    def make(self):
        if self.release > RELEASE:
            raise Unavailable("it needs scikit-learn {}.{}".format(*self.release))
        return self.spec.make()


def _made(value):
    if isinstance(value, Spec):
        return value.make()
    return type(value)(map(_made, value)) if isinstance(value, (list, tuple)) else value
