"""Read a hand-written TOML file, with errors that point at the mistake."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from crossload.errors import BadInput, NewerFormat, suggest
from crossload.storage import display

T = TypeVar("T")


class Decimal(str):
    """A number with a point, as it was typed: as a float, 3.10 would be 3.1."""


@dataclass(frozen=True)
class Table:
    values: dict[str, Any]
    where: str

    @classmethod
    def parse(cls, path: Path, text: str, *, newest_format: int) -> "Table":
        try:
            values = tomllib.loads(text, parse_float=Decimal)
        except tomllib.TOMLDecodeError as error:
            raise BadInput(
                f"{display(path)}: is not valid TOML: {error}.",
                'Fix that line. Text needs straight quotes, as in python = "3.10.4".',
            ) from None
        table = cls(values, display(path))
        NewerFormat.check(
            table.where, table.get("format", int, "a whole number") or 1, newest_format
        )
        return table

    def error(self, problem: str, next_step: str) -> BadInput:
        return BadInput(f"{self.where}: {problem}.", next_step)

    def allow_only(self, keys: Iterable[str]) -> None:
        keys = list(keys)
        for key in self.values:
            if key not in keys:
                raise self.error(f"unknown key {key!r}", suggest(key, keys))

    def get(self, key: str, kind: type[T], wanted: str) -> T | None:
        value = self.values.get(key)
        is_stray_boolean = isinstance(value, bool) and kind is not bool
        if value is not None and (is_stray_boolean or not isinstance(value, kind)):
            raise self.wrong_value(key, wanted)
        return value

    def text(self, key: str) -> str:
        value = (self.get(key, str, "text in quotes") or "").strip()
        if not value:
            raise self.error(f"{key!r} is missing or empty", f'Add {key} = "...".')
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        """A list of strings, where one string stands for a list of one."""
        value = self.values.get(key, [])
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) and item.strip() for item in items):
            raise self.wrong_value(key, 'a list of strings, such as ["a", "b"]')
        return tuple(str(item).strip() for item in items)

    def tables(self, key: str) -> list["Table"]:
        value = self.values.get(key, [])
        if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
            raise self.error(
                f"{key!r} is not a list of tables",
                f"Start each one with [[{key}]], in two brackets.",
            )
        return [Table(item, f"{self.where}, {key} {n}") for n, item in enumerate(value, 1)]

    def wrong_value(self, key: str, wanted: str) -> BadInput:
        return self.error(f"{key} = {self.values[key]!r} is not allowed", f"Give {wanted}.")
