"""Ask an index again where its failure may pass."""

import logging
import os
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

#: A proxy or a rate limit answers 403 too, and uv does not try that again.
TRANSIENT_STATUSES = (403, 408, 425, 429, 500, 502, 503, 504)
_DEFAULT_RETRIES = 3
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 10

_log = logging.getLogger(__name__)


def with_retries(attempt: Callable[[], T], is_transient: Callable[[Exception], bool]) -> T:
    """As often as uv's own UV_HTTP_RETRIES says, with a longer pause each time."""
    asked = os.environ.get("UV_HTTP_RETRIES", "")
    for retry in range(int(asked) if asked.isdecimal() else _DEFAULT_RETRIES):
        try:
            return attempt()
        except Exception as error:
            if not is_transient(error):
                raise
            _log.debug("trying again after: %s", error)
        time.sleep(min(_FIRST_PAUSE * 2**retry, _LONGEST_PAUSE))
    return attempt()
