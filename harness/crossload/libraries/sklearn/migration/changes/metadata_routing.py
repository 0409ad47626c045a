"""The requests that `set_fit_request` and its kin store, since 1.3."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import step
from crossload.libraries.sklearn.migration.stored import Stored


@step("1.10", "MethodMetadataRequest")
def requests_may_be_automatic(old: Stored) -> None:
    explicit = {name for name, alias in old["_requests"].items() if alias is not None}
    old.add(_auto_requests=set(), _explicit_requests=explicit)


@step("1.10", "MetadataRequest")
def requests_for_callbacks(old: Stored) -> None:
    old.add(**vars(type(old.made)(owner=old.get("owner"))))


@step("1.4", "MetadataRequest")
def requests_know_their_owner(old: Stored) -> None:
    old.add(owner=old["fit"].owner)
