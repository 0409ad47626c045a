"""`sklearn.pipeline`."""

from __future__ import annotations

from typing import Any

from crossload.libraries.sklearn.migration.chain import added, step
from crossload.libraries.sklearn.migration.stored import Stored, is_sklearn_class

added("0.21", "FeatureUnion Pipeline", verbose=False)


@step("0.24", "FeatureUnion")
def drop_is_no_longer_none(old: Stored) -> None:
    pairs = old["transformer_list"]
    if any(one is None for _, one in pairs):
        old["transformer_list"] = [(name, "drop" if one is None else one) for name, one in pairs]


added("1.5", "FeatureUnion", verbose_feature_names_out=True)
added("1.6", "Pipeline", transform_input=None)


_MARKED = "a part with no fitted attribute is marked with is_fitted_"
_EXTENDED = "an identity step follows its last one, which is not a BaseEstimator"


@step("1.6", "Pipeline FeatureUnion", _MARKED)
@step("1.7", "Pipeline FeatureUnion", _MARKED)
@step("1.8", "Pipeline FeatureUnion", _MARKED)
def parts_must_look_fitted(old: Stored) -> None:
    """A pipeline now warns, and from 1.8 raises, unless its last step has such an attribute."""
    from sklearn.base import BaseEstimator

    for part in _checked_parts(old):
        is_users = isinstance(part, BaseEstimator) and not is_sklearn_class(type(part))
        if not is_users or hasattr(part, "__sklearn_is_fitted__"):
            continue
        if not any(name.endswith("_") and not name.startswith("__") for name in vars(part)):
            part.is_fitted_ = True
            old.changed_inside(part, "is_fitted_")


@step("1.6", "Pipeline", _EXTENDED)
@step("1.7", "Pipeline", _EXTENDED)
@step("1.8", "Pipeline", _EXTENDED)
def last_step_must_have_tags(old: Stored) -> None:
    """Asking whether any other class is fitted now warns, and from 1.8 raises."""
    from sklearn.base import BaseEstimator
    from sklearn.preprocessing import FunctionTransformer

    # `fit` makes a list of the steps.
    for last in _checked_parts(old) if isinstance(old["steps"], list) else ():
        is_transformer = hasattr(last, "transform") and not hasattr(last, "predict")
        if is_transformer and not isinstance(last, BaseEstimator):
            old.changed_inside(old.made, "steps.(length)")
            old.changed_inside(old.made, f"steps.{len(old['steps'])}")
            old["steps"].append(("identity", FunctionTransformer()))


def _checked_parts(old: Stored) -> list[Any]:
    pairs = old["steps"] if "steps" in old else old["transformer_list"]
    parts = [part for _, part in pairs if part is not None and not isinstance(part, str)]
    return parts[-1:] if "steps" in old else parts
