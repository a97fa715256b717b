"""Mounts a folder as a disk that keeps the case of names and ignores it, as macOS's does.

Usage: case_folding.py BACKING MOUNTPOINT
"""

import os
import sys

import fusepy  # type: ignore

STAT_FIELDS = ("st_ino", "st_mode", "st_nlink", "st_size", "st_uid", "st_gid", "st_mtime", "st_ctime")


class CaseFolding(fusepy.Operations):  # type: ignore
    def __init__(self, backing: str) -> None:
        self.backing = backing

    def real(self, path: str) -> str:
        real = self.backing
        for part in filter(None, path.split("/")):
            names = os.listdir(real) if os.path.isdir(real) else []
            real = os.path.join(real, next((it for it in names if it.lower() == part.lower()), part))
        return real

    def getattr(self, path: str, _handle: int | None = None) -> dict[str, float]:
        found = os.lstat(self.real(path))
        return {field: getattr(found, field) for field in STAT_FIELDS}

    def readdir(self, path: str, _handle: int) -> list[str]:
        return [".", "..", *os.listdir(self.real(path))]

    def mkdir(self, path: str, mode: int) -> None:
        os.mkdir(self.real(path), mode)

    def rmdir(self, path: str) -> None:
        os.rmdir(self.real(path))

    def unlink(self, path: str) -> None:
        os.unlink(self.real(path))

    def rename(self, old: str, new: str) -> None:
        os.rename(self.real(old), os.path.join(self.real(os.path.dirname(new)), os.path.basename(new)))

    def chmod(self, path: str, mode: int) -> None:
        os.chmod(self.real(path), mode)

    def chown(self, path: str, user: int, group: int) -> None:
        os.chown(self.real(path), user, group)

    def truncate(self, path: str, length: int, _handle: int | None = None) -> None:
        os.truncate(self.real(path), length)

    def create(self, path: str, mode: int) -> int:
        return os.open(self.real(path), os.O_RDWR | os.O_CREAT, mode)

    def open(self, path: str, flags: int) -> int:
        return os.open(self.real(path), flags & os.O_ACCMODE)

    def read(self, _path: str, size: int, offset: int, handle: int) -> bytes:
        return os.pread(handle, size, offset)

    def write(self, _path: str, data: bytes, offset: int, handle: int) -> int:
        return os.pwrite(handle, data, offset)

    def release(self, _path: str, handle: int) -> None:
        os.close(handle)


fusepy.FUSE(CaseFolding(sys.argv[1]), sys.argv[2], foreground=True, use_ino=True, entry_timeout=0, attr_timeout=0)
