"""Find what a loaded model holds at the paths by which its file names values."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Mapping


class PathFinder:
    """Reads each container once, as a checkpoint can have 100,000 tensors in one."""

    def __init__(self) -> None:
        self._made: dict[tuple[object, int], tuple[Any, Any]] = {}

    def follow(self, value: Any, path: list[str]) -> Iterator[Any]:
        """Each value that the path can mean, the likeliest first."""
        if not path:
            yield value
        elif path[0] == "state_dict" and hasattr(value, "state_dict"):
            yield from self.follow(self._once(_state_dict, value), path[1:])
        elif hasattr(value, "param_groups"):
            yield from self.follow(self._once(_state_dict, value), path)
        elif isinstance(value, (Mapping, list, tuple)):
            keys = self._once(_keys_by_text, value)
            for length in range(len(path), 0, -1):  # a state dict's keys have dots of their own
                for key in keys.get(".".join(path[:length]), ()):
                    yield from self.follow(value[key], path[length:])
        else:
            yield from self.follow(getattr(value, path[0], None), path[1:])

    def _once(self, make: Callable[[Any], Any], value: Any) -> Any:
        key = make, id(value)
        if key not in self._made:
            self._made[key] = value, make(value)  # the value is kept so that its id stays its own
        return self._made[key][1]


def _state_dict(owner: Any) -> Any:
    return owner.state_dict()


def _keys_by_text(container: Any) -> dict[str, list[Any]]:
    keys = container if isinstance(container, Mapping) else range(len(container))
    found: dict[str, list[Any]] = {}
    for key in sorted(keys, key=lambda key: not isinstance(key, str)):
        found.setdefault(str(key), []).append(key)
    return found
