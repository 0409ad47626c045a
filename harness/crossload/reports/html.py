"""The report as one page that works offline. Its script never takes a text for markup."""

import base64
import hashlib
import importlib.resources
import json
from typing import Any

import msgspec

from crossload.reports import summary
from crossload.reports.changes import Changes
from crossload.results import Results

_SHARED_LENGTH = 24


def render(results: Results, changes: Changes | None = None) -> str:
    report = {
        "cells": results.cells,
        "environments": results.environments,
        "order": results.order,
        "passed": not results.exit_status(),
        "conclusion": summary.conclusion(results),
        "totals": summary.totals(results),
        "notes": [*results.findings, *summary.notes_of(results)],
        "findings": [
            [c.id for c in cells]
            for cells in (*summary.findings_of(results), *summary.errors_of(results))
        ],
        "changes": changes and {**msgspec.structs.asdict(changes), "headline": changes.headline},
    }
    texts: dict[str, int] = {}
    data = json.dumps(
        [_share_texts(msgspec.to_builtins(report), texts), list(texts)], separators=(",", ":")
    )
    folder = importlib.resources.files(__package__) / "page"
    parts = {name: (folder / f"report.{name}").read_text("utf-8") for name in ("html", "css", "js")}
    digest = base64.b64encode(hashlib.sha256(parts["js"].encode()).digest()).decode()
    page = (
        parts["html"]
        .replace("@HASH@", digest)
        .replace("@CSS@", parts["css"])
        .replace("@JS@", parts["js"])
    )
    return page.replace("@DATA@", data.replace("<", "\\u003c"))


def _share_texts(value: Any, texts: dict[str, int]) -> Any:
    """Thousands of cells have the same traceback, which the page then holds once."""
    if isinstance(value, dict):
        return {key: _share_texts(item, texts) for key, item in value.items()}
    if isinstance(value, list):
        return [_share_texts(item, texts) for item in value]
    if isinstance(value, str) and len(value) > _SHARED_LENGTH:
        return {"": texts.setdefault(value, len(texts))}
    return value
