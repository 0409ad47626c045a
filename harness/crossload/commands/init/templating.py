"""The files that `init` writes, with the project's values in them."""

import importlib.resources
import re


def fill(template: str, **values: str) -> str:
    """Replace each @KEY@ in one pass, so that a value is never read as a key."""
    text = (importlib.resources.files(__package__) / "templates" / template).read_text("utf-8")
    return re.sub("@([A-Z]+)@", lambda found: values[found[1]], text)
