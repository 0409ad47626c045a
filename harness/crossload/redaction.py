"""Keep the credentials in URLs out of messages, logs and reports."""

import re

_URL = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+]{1,15}://)(?P<login>[^/\s]*@)?(?P<host>[^/?#\s`'\")]+)"
    r"(?P<path>[^?#\s`'\")]*)(?P<query>\?[^\s`]*?(?=[)'\".,:]*(?:[\s`]|$)))?",
    re.IGNORECASE,
)
#: A folder with so long a name is likely a token. The last part names the file or the package.
_TOKEN_IN_PATH = re.compile(r"(?<=/)[^/]{16,}(?=/[^/])")
_HIDDEN = "***"


def without_url_secrets(text: str) -> str:
    return _URL.sub(_hide, text)


def _hide(url: re.Match[str]) -> str:
    login = f"{_HIDDEN}@" if url["login"] not in (None, "git@") else url["login"] or ""
    query = f"?{_HIDDEN}" if url["query"] else ""
    return f"{url['scheme']}{login}{url['host']}{_TOKEN_IN_PATH.sub(_HIDDEN, url['path'])}{query}"
