"""The values, besides its default, that a class says a parameter may have."""

from __future__ import annotations

import inspect
import math
import re
from typing import Any, Iterator

from crossload.portable.repairs.stored import parameters_of

#: These change how a model is run, and not the model.
_NOT_MOVED = re.compile(
    r"verbos\w+|n_jobs|copy\w*|inplace|warm_start|\w*(seed|random_state|process|thread|device)\w*"
)
#: With these, it would take fewer rows, or rows of another kind.
_AVOIDED = ("error", "raise", "precomputed", "prefit", "deprecated", "warn")
_QUOTED = re.compile(r"""['"]([\w.-]+)['"]""")


def is_plain(value: Any) -> bool:
    """Whether JSON holds it."""
    return (
        math.isfinite(value)
        if type(value) is float
        else type(value) in (bool, int, str, type(None))
    )


def other_values(estimator: type) -> dict[str, list[Any]]:
    """Return them by parameter, leaving out those that have none."""
    found = {
        name: [
            v for v in dict.fromkeys(_valid(estimator, one)) if v not in (one.default, *_AVOIDED)
        ]
        for name, one in parameters_of(estimator).items()
        if is_plain(one.default) and one.default is not None and not _NOT_MOVED.fullmatch(name)
    }
    return {name: values for name, values in found.items() if values}


def _valid(estimator: type, parameter: inspect.Parameter) -> Iterator[Any]:
    default, annotation = parameter.default, str(parameter.annotation)
    listed = getattr(estimator, "_parameter_constraints", {}).get(parameter.name, ())
    constraints = listed if isinstance(listed, list) else []
    if isinstance(default, bool):
        yield not default
    elif isinstance(default, str):
        for one in constraints:
            options = set(getattr(one, "options", ())) - set(getattr(one, "deprecated", None) or ())
            yield from sorted(option for option in options if isinstance(option, str))
        for text in (annotation, _documentation(estimator, parameter.name)):
            quoted = _QUOTED.findall(text)
            yield from quoted if default in quoted else ()
    else:  # the class refuses a number that is not valid
        yield default + 1 if isinstance(default, int) else float(f"{default * 0.7 or 0.3:.6g}")


def _documentation(estimator: type, name: str) -> str:
    """Its entry in a docstring of the numpy, Google or Sphinx style."""
    entry = re.compile(rf"^( *)(:param )?{name}\b *[:(].*(\n(\1 +.*)?$)*", re.MULTILINE)
    texts = (inspect.getdoc(one) or "" for one in (estimator, vars(estimator).get("__init__")))
    return next((found[0] for found in map(entry.search, texts) if found), "")
