"""Where packages come from: the user's uv settings, completed with their pip settings."""

import os
import re
import urllib.parse
from dataclasses import dataclass
from pathlib import Path

from crossload.environments.pip_settings import PipSettings, pip_settings
from crossload.environments.uv_config import Config, allowed_config, allowed_variables
from crossload.errors import BadInput, MissingInterpreter
from crossload.matrix.environment import Environment
from crossload.redaction import without_url_secrets
from crossload.storage.own_folders import store_location


@dataclass(frozen=True)
class Settings:
    """The whole configuration of one uv call."""

    config: Config
    variables: dict[str, str]
    #: Names the variable with an environment's own index, whose URL is never shown.
    index_variable: str = ""

    @property
    def own_index(self) -> str:
        return own_index_url(self.index_variable)

    def redact(self, text: str) -> str:
        return without_url_secrets(self._without_own_index(text) if self.index_variable else text)

    def _without_own_index(self, text: str) -> str:
        """Put the variable's name in place of that index's URLs, host and login."""
        url, shown = urllib.parse.urlsplit(self.own_index), f"${self.index_variable}"
        if not (host := url.netloc.rpartition("@")[2]):
            folder = urllib.parse.unquote(url.path)
            return text.replace(self.own_index, shown).replace(folder, shown)
        text = re.sub(rf"(?i)(\w+://([^/\s]*@)?)?{re.escape(host)}[^\s`'\")]*", shown, text)
        # A file can lie on another host, under a path that repeats a token.
        secrets = [url.hostname, url.password or url.username]
        secrets += [part for part in url.path.split("/") if len(part) > 15]
        for secret in filter(None, secrets):
            text = text.replace(secret, shown).replace(urllib.parse.unquote(secret), shown)
        return text

    @property
    def default_index(self) -> str | None:
        if given := self.variables.get("UV_DEFAULT_INDEX") or self.variables.get("UV_INDEX_URL"):
            return self._named(given)
        defaults = [self._url(i) for i in self.config.get("index", ()) if i.get("default")]
        return next(iter(defaults), self.config.get("index-url"))

    @property
    def extra_indexes(self) -> list[str]:
        given = " ".join(self.variables.get(n, "") for n in ("UV_INDEX", "UV_EXTRA_INDEX_URL"))
        listed = [i for i in self._searched if not i.get("default") and i.get("format") != "flat"]
        return [
            *map(self._named, given.split()),
            *map(self._url, listed),
            *self.config.get("extra-index-url", ()),
        ]

    @property
    def indexes(self) -> list[str]:
        """Every index that is searched, in order, with credentials in its URL."""
        if self.config.get("no-index"):
            return []
        return [*self.extra_indexes, *filter(None, [self.default_index])]

    @property
    def find_links(self) -> list[str]:
        return [
            *filter(None, self.variables.get("UV_FIND_LINKS", "").split(",")),
            *self.config.get("find-links", ()),
            *(self._url(index) for index in self._searched if index.get("format") == "flat"),
        ]

    @property
    def index_strategy(self) -> str:
        configured: str = self.config.get("index-strategy", "first-index")
        return self.variables.get("UV_INDEX_STRATEGY", configured)

    def skips(self, index: str, status: int) -> bool:
        """Whether uv would go on to the next index when this one answers with that status."""
        ignored = [
            code
            for entry in self._searched
            if self._url(entry) == index
            for code in entry.get("ignore-error-codes", ())
        ]
        # PyTorch's index answers 403 for a package that it does not have.
        is_torch = urllib.parse.urlsplit(index).hostname == "download.pytorch.org"
        searches_all = self.index_strategy != "first-index" and len(self.indexes) > 1
        return status in ignored or (status == 403 and (is_torch or searches_all))

    @property
    def insecure_hosts(self) -> list[str]:
        given = self.variables.get("UV_INSECURE_HOST", "").split()
        return [*given, *self.config.get("allow-insecure-host", ())]

    def without_build_variant(self) -> "Settings":
        """Without the index of CPU or GPU builds, which lacks some upload times."""
        return Settings(
            {key: value for key, value in self.config.items() if key != "torch-backend"},
            {name: value for name, value in self.variables.items() if name != "UV_TORCH_BACKEND"},
            self.index_variable,
        )

    @property
    def _searched(self) -> list[Config]:
        return [index for index in self.config.get("index", ()) if not index.get("explicit")]

    def _named(self, text: str) -> str:
        """The URL of an index that a variable gives as URL or NAME=URL."""
        named = re.fullmatch(r"([\w.-]+)=(.*)", text)
        return self._url({"name": named[1], "url": named[2]}) if named else text

    def _url(self, index: Config) -> str:
        prefix = "UV_INDEX_" + re.sub(r"\W", "_", index.get("name", "")).upper()
        login = [self.variables.get(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD")]
        parts = urllib.parse.urlsplit(str(index["url"]))
        if any(login):
            quoted = ":".join(urllib.parse.quote(part, safe="") for part in login)
            return parts._replace(netloc=f"{quoted}@{parts.netloc.rpartition('@')[2]}").geturl()
        return str(index["url"])


def uv_settings(folder: Path | None) -> Settings:
    """The settings for a uv call that fetches no packages."""
    # The matrix of `check` and `migrate` lies in the store; their project is the current folder.
    if folder is None or folder.is_relative_to(store_location()):
        folder = Path.cwd()
    config, variables = allowed_config(folder), allowed_variables()
    variables["UV_NO_WRAP"] = "1"  # a URL that is broken over two lines could not be redacted
    if "UV_NATIVE_TLS" not in variables and not config.keys() & {"native-tls", "system-certs"}:
        variables.setdefault("UV_SYSTEM_CERTS", "1")  # a private mirror's CA is usually there
    _set_certificate(variables, variables.get("PIP_CERT"))
    return Settings(config, variables)


def index_settings(folder: Path | None, *, pip_find_links: bool = True) -> Settings:
    """The settings for fetching packages. pip's indexes apply unless uv has a default index."""
    settings, pip = uv_settings(folder), pip_settings()
    config, variables = settings.config, settings.variables
    _set_certificate(variables, pip.cert)
    if pip.client_cert:
        variables.setdefault("SSL_CLIENT_CERT", pip.client_cert)
    if pip.proxy:
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            if name.lower() not in variables:
                variables.setdefault(name, pip.proxy)
    if pip.keyring_provider in ("import", "subprocess"):
        config.setdefault("keyring-provider", "subprocess")
    config.setdefault("allow-insecure-host", []).extend(pip.trusted_hosts)
    if not settings.default_index and not config.get("no-index"):
        _add_pip_indexes(settings, pip)
        if pip_find_links:
            config.setdefault("find-links", []).extend(_existing(pip.find_links))
    return settings


def settings_for(
    environment: Environment, folder: Path, *, pip_find_links: bool = True
) -> Settings:
    """`index_settings`, with the environment's own index before all others."""
    settings = index_settings(folder, pip_find_links=pip_find_links)
    if not (name := environment.index_variable):
        return settings
    indexes = [f"{name}={own_index_url(name)}", *settings.variables.get("UV_INDEX", "").split()]
    variables = {
        **settings.variables,
        "UV_INDEX": " ".join(indexes),
        "UV_INDEX_STRATEGY": "unsafe-best-match" if environment.mixes_indexes else "first-index",
    }
    return Settings(settings.config, variables, name)


def own_index_url(variable: str) -> str:
    if not (given := os.environ.get(variable, "").strip()):
        raise MissingInterpreter(
            f"It needs the index in ${variable}, which is not set.",
            f"Set {variable} to the index's URL.",
        )
    if os.path.isdir(given):
        return Path(given).absolute().as_uri()
    if not re.fullmatch(r"(https?://([^/\s]*@)?([\w.-]+|\[[\w:]+\])(:\d+)?|file://)(/\S*)?", given):
        raise BadInput(
            f"${variable} holds neither the URL of an index nor a folder.",
            "Give one URL that starts with https://, and percent-encode any login in it.",
        )
    return given


def _set_certificate(variables: dict[str, str], pip_cert: str | None) -> None:
    bundle = pip_cert or variables.get("REQUESTS_CA_BUNDLE") or variables.get("CURL_CA_BUNDLE")
    if bundle:
        variables["SSL_CERT_FILE"] = os.environ.get("SSL_CERT_FILE") or os.path.abspath(bundle)


def _add_pip_indexes(settings: Settings, pip: PipSettings) -> None:
    config, own_indexes = settings.config, settings.extra_indexes
    if pip.no_index and own_indexes:
        config["index-url"] = own_indexes[-1]  # takes the place of the public index
    elif pip.no_index:
        config["no-index"] = True
    else:
        # uv searches its default index last, and pip's main index should be searched first.
        *first, config["index-url"] = [pip.index_url, *_existing(pip.extra_index_urls)]
        config.setdefault("extra-index-url", []).extend(first)
        # pip takes the best version from all indexes. Indexes given to uv keep uv's safer rule.
        if first and not own_indexes:
            config.setdefault("index-strategy", "unsafe-best-match")


def _existing(locations: list[str]) -> list[str]:
    """pip ignores a local folder that does not exist, and uv would fail on it."""
    from urllib.request import url2pathname

    found = []
    for location in locations:
        if location.startswith("file:"):
            location = url2pathname(urllib.parse.urlsplit(location).path)
        if "://" in location:
            found.append(location)
        elif os.path.exists(path := os.path.abspath(os.path.expanduser(location))):
            found.append(path)
    return found
