"""Small files that are read again and again."""

import errno
import os

_LONGEST = 16 * 1024
_ABSENT = (errno.ENOENT, errno.ENOTSUP)  # a kernel booted without psi=1 has pressure files that cannot be read


class KernelFile:
    """Opening one costs several times as much as reading it, so it is kept open."""

    __slots__ = ("_descriptor", "path")

    def __init__(self, path: str) -> None:
        self.path = path
        self._descriptor: int | None = None

    def read(self) -> bytes:
        """Raises OSError."""
        if self._descriptor is not None:
            return os.pread(self._descriptor, _LONGEST, 0)
        self._descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            return os.pread(self._descriptor, _LONGEST, 0)
        finally:
            if os.fstatvfs(self._descriptor).f_blocks:  # a recorded tree, on a disk, whose files may be replaced
                self.close()

    def fields(self) -> dict[bytes, bytes]:
        """Of a file with a key and a value on each line."""
        words = self.read().split()
        return dict(zip(words[::2], words[1::2], strict=True))

    def exists(self) -> bool:
        try:
            self.read()
        except OSError as error:
            self.close()
            if error.errno not in _ABSENT:
                raise
            return False
        return True

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
