"""List a package's releases on the user's indexes."""

import logging
import os
import ssl
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

from packaging.version import InvalidVersion, Version
from unearth import Link, Package, PackageFinder, TargetPython
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers import PyPIClient

from crossload.environments.index_settings import Settings, settings_for
from crossload.environments.retries import TRANSIENT_STATUSES, with_retries
from crossload.environments.uv import CREDENTIALS_ADVICE, NETWORK_ADVICE
from crossload.errors import CrossloadError
from crossload.matrix.environment import Environment
from crossload.portable.protocol import PYTHON

_log = logging.getLogger(__name__)
logging.getLogger("unearth").addHandler(logging.NullHandler())  # it warns of every 404


class IndexUnavailable(CrossloadError):
    """An index could not be reached, or denied access."""

    def __init__(self, problem: str, next_step: str, status: int | None = None) -> None:
        super().__init__(problem, next_step)
        #: None where there was no answer.
        self.status = status


class _Client(PyPIClient):
    """unearth skips an index that fails, which would read as "there is no such release"."""

    settings: Settings

    def iter_secure_origins(self) -> Iterable[tuple[str, str, str]]:
        """As uv does, accept plain HTTP from an index that the user named."""
        return [("*", "*", "*")]

    def send(self, request: Any, **options: Any) -> Any:
        return with_retries(lambda: self._send_once(request, **options), self._is_transient)

    def _is_transient(self, error: Exception) -> bool:
        return isinstance(error, IndexUnavailable) and error.status in (None, *TRANSIENT_STATUSES)

    def _send_once(self, request: Any, **options: Any) -> Any:
        url = self.settings.redact(str(request.url.copy_with(username=None, password=None)))
        _log.debug("fetching %s", url)
        try:
            response = super().send(request, **options)
        except Exception as error:
            problem = f"{url} cannot be reached: {self.settings.redact(str(error))}"
            raise IndexUnavailable(problem, NETWORK_ADVICE) from None
        if response.is_error and response.status_code != 404:
            raise IndexUnavailable(
                f"{url} answered {response.status_code} {response.reason_phrase}.",
                CREDENTIALS_ADVICE if response.status_code in (401, 403) else NETWORK_ADVICE,
                response.status_code,
            )
        return response


def published_versions(
    name: str, python: str, folder: Path, *, installable_wheels_only: bool = False
) -> list[Version]:
    """Final releases that are not yanked, oldest first. `folder` selects the project's indexes."""
    return sorted(_search(name, python, folder, installable_wheels_only))


def published_files(name: str, folder: Path, index_variable: str = "") -> dict[Version, list[Link]]:
    """The files of each final release that is not yanked, for every Python and platform."""
    return _search(
        name, PYTHON, folder, installable_wheels_only=False, index_variable=index_variable
    )


def _search(
    name: str, python: str, folder: Path, installable_wheels_only: bool, index_variable: str = ""
) -> dict[Version, list[Link]]:
    settings = settings_for(Environment("", index_variable=index_variable), folder)
    if settings.config.get("offline") or settings.variables.get("UV_OFFLINE") in ("1", "true"):
        raise IndexUnavailable("uv is set to work offline.", "Turn that setting off.")
    indexes, find_links = _urls(settings.indexes, folder), _urls(settings.find_links, folder)
    major, minor, patch = (*map(int, python.split(".")), 99)[:3]

    with _client(settings, [*indexes, *find_links]) as client:

        def versions_at(**source: Any) -> dict[Version, list[Link]]:
            finder = PackageFinder(
                cast("Any", client),  # its annotations do not match its own protocol
                target_python=TargetPython((major, minor, patch)),
                ignore_compatibility=not installable_wheels_only,
                only_binary=[":all:"] if installable_wheels_only else [],
                **source,
            )
            return _final(finder.find_all_packages(name))

        versions = versions_at(find_links=find_links) if find_links else {}
        refusal = None
        for index in indexes:
            try:
                found = versions_at(index_urls=[index])
            except IndexUnavailable as error:
                if not (error.status and settings.skips(index, error.status)):
                    raise
                refusal = error
                continue
            for version, files in found.items():
                versions.setdefault(version, []).extend(files)
            if found and settings.index_strategy == "first-index":
                break
    if refusal and not versions:  # or it would read as "there is no such package"
        raise refusal
    return versions


def client_for(folder: Path) -> PyPIClient:
    """For the files that `published_files` lists."""
    settings = settings_for(Environment(""), folder)
    return _client(settings, _urls([*settings.indexes, *settings.find_links], folder))


def _client(settings: Settings, urls: list[str]) -> _Client:
    context = ssl.create_default_context()
    if os.path.isfile(bundle := settings.variables.get("SSL_CERT_FILE", "")):
        context.load_verify_locations(bundle)
    if certificate := settings.variables.get("SSL_CLIENT_CERT"):
        context.load_cert_chain(certificate)
    # httpx reads the process's own proxy variables, so only pip's proxy needs passing on.
    proxy = None if "HTTPS_PROXY" in os.environ else settings.variables.get("HTTPS_PROXY")
    client = _Client(
        trusted_hosts=settings.insecure_hosts,
        verify=context,
        proxy=proxy,
        timeout=30,
        follow_redirects=True,
    )
    client.settings = settings
    client.auth = MultiDomainBasicAuth(prompting=False, index_urls=urls)
    return client


def _urls(locations: list[str], folder: Path) -> list[str]:
    return [place if "://" in place else (folder / place).as_uri() for place in locations]


def _final(packages: Iterable[Package]) -> dict[Version, list[Link]]:
    found: dict[Version, list[Link]] = {}
    for package in packages:
        try:
            version = Version(Version(package.version or "").public)
        except InvalidVersion:
            continue
        if not version.is_prerelease:
            found.setdefault(version, []).append(package.link)
    return found
