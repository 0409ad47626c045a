"""Read single files of a wheel on an index, without downloading all of it."""

import io
import zipfile
from collections.abc import Callable
from typing import Any

from unearth import Link

_BLOCK = 128 << 10


class _RemoteFile(io.RawIOBase):
    def __init__(self, get: Callable[[str], Any]) -> None:
        self._get, self._position = get, 0
        answer = get(f"bytes=-{_BLOCK}")
        # A server that knows no ranges sends all of it.
        self._tail: bytes = answer.content
        whole = answer.headers.get("content-range", f"/{len(self._tail)}")
        self._size = int(whole.rpartition("/")[2])

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        start, end = self._position, min(self._position + len(buffer), self._size)
        in_tail = start - (self._size - len(self._tail))
        if in_tail >= 0:
            data = self._tail[in_tail : in_tail + end - start]
        else:
            data = self._get(f"bytes={start}-{end - 1}").content
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def open_wheel(client: Any, link: Link) -> zipfile.ZipFile:
    if link.is_file:
        return zipfile.ZipFile(link.file_path)

    def get(part: str) -> Any:
        return client.get(link.url_without_fragment, headers={"Range": part})

    return zipfile.ZipFile(io.BufferedReader(_RemoteFile(get), _BLOCK))
