"""Uploaded files and the members of uploaded zips. Nothing is ever unpacked to disk."""

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Any

from foray.errors import InvalidInput, TooLarge
from foray.imports import limits

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)

Upload = tuple[str, IO[bytes]]
"""A relative path, and the content."""


def check_limit(count: int, most: int, what: str, path: object = None) -> None:
    if count > most:
        subject = f"{path} holds" if path else "the import holds"
        raise TooLarge(f"{subject} more than the limit of {most:,} {what}", field="files")


@dataclass(frozen=True, eq=False)
class File:
    path: PurePosixPath
    size: int
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    """Gives the content as a stream, from its start. Reading it may raise `ZIP_ERRORS`."""

    @property
    def name(self) -> str:
        """In lower case, to match against."""
        return self.path.name.lower()

    def error(self, cause: str, field: str = "files") -> InvalidInput:
        """With the name of an override as `field`, a question that the user can answer."""
        return InvalidInput(f"{self.path}: {cause}", field=field)

    def read(self, most: int = limits.MAX_FILE_BYTES) -> bytes:
        check_limit(self.size, most, "bytes", self.path)
        try:
            with self.open() as stream:
                return stream.read(self.size + 1)
        except ZIP_ERRORS as error:
            raise self.error(f"cannot be unpacked: {error}") from None

    def text(self, most: int = limits.MAX_FILE_BYTES) -> str:
        try:
            return self.read(most).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            cause = f"byte {error.start} is not UTF-8 text. Save the file as UTF-8"
            raise self.error(cause) from None

    def json(self, most: int = limits.MAX_FILE_BYTES) -> Any:
        content = self.read(most)
        check_limit(content.count(b"{") + content.count(b"["), limits.MAX_ROWS, "rows", self.path)
        check_limit(content.count(b","), limits.MAX_CELLS, "values", self.path)
        try:
            return json.loads(content)
        except (ValueError, RecursionError) as error:
            raise self.error(f"is not JSON: {error}") from None


def gather(uploads: Iterable[Upload]) -> list[File]:
    """Every file in the order sent, less those that operating systems leave in folders."""
    files: list[File] = []
    unpacked = 0
    for name, stream in uploads:
        file = File(relative(name), stream.seek(0, io.SEEK_END), partial(_rewound, stream))
        zipped = file.name.endswith(".zip") and "artifacts" not in file.path.parts[-3:-2]
        for found in _members(file, stream) if zipped else [file]:
            files.append(found)
            unpacked += found.size
            check_limit(len(files), limits.MAX_FILES, "files")
            check_limit(unpacked, limits.MAX_UNPACKED_BYTES, "bytes once unpacked")
    return [f for f in files if not f.name.startswith(".") and "__MACOSX" not in f.path.parts]


def _rewound(stream: IO[bytes]) -> AbstractContextManager[IO[bytes]]:
    stream.seek(0)
    return nullcontext(stream)


def relative(name: str) -> PurePosixPath:
    printable = "".join(letter if letter.isprintable() else "_" for letter in name[-1_000:])
    parts = [part for part in printable.replace("\\", "/").split("/") if part.strip(". ")]
    return PurePosixPath(*parts or ["unnamed"])


def _members(file: File, stream: IO[bytes]) -> Iterator[File]:
    try:
        archive = zipfile.ZipFile(stream)
    except ZIP_ERRORS as error:
        raise file.error(f"is not a whole zip file: {error}") from None
    for member in archive.infolist():
        parts = member.filename.replace("\\", "/").split("/")
        if ".." in parts or not parts[0]:
            raise file.error(f"the path {member.filename[:200]!r} leads outside the archive")
        # Python unpacks the other methods without heeding the size that the zip declares.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise file.error("uses a compression other than deflate. Zip it again with that")
        if not member.is_dir():
            path = file.path.parent / (file.path.stem.strip(". ")) / relative(member.filename)
            yield File(path, member.file_size, partial(archive.open, member))
