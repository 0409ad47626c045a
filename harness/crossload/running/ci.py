"""Whether this is a CI job. Apart from `session`, which is too slow for tox to import."""

import os


def in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")
