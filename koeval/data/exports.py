"""An exported run as a file: gzipped JSON Lines, read without trusting its size.

It is no archive, so it names no path. The client uses this too, so it imports nothing heavy.
"""

# Plain English: no page shows these messages.

import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Iterator
from typing import IO

from koeval.errors import ConflictError, InputError, TooLargeError

EXPORT_FORMAT = 3
# The app holds each request and response in memory, so a larger file travels in parts.
PART_BYTES = 8_000_000
MOST_BYTES = 1_000_000_000
MOST_UNPACKED_BYTES = 4_000_000_000
MOST_LINE_BYTES = 16_000_000
# The header, and as many answers as a run can have.
MOST_LINES = 1 + 2_000_000

EXPORT_AGAIN = "Export the run again, and copy the file as binary."
EXPORT_LESS = "Export the run with --scores-only."
_OPENING = b'{"koeval_export":'
_GZIP = b"\x1f\x8b"


def is_export(file: IO[bytes]) -> bool:
    """By its first bytes, whatever its name. Also one that is cut short, or was unpacked."""
    file.seek(0)
    start = file.read(4096)
    if not start.startswith(_GZIP):
        return start.startswith(_OPENING)
    try:
        unpacker = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
        return _OPENING.startswith(unpacker.decompress(start, len(_OPENING)))
    except zlib.error:
        return False


def not_an_export(name: str) -> InputError:
    return InputError(
        f"{name} is not a file that `koeval export` wrote.",
        "Name such a file. If it is kept in Git LFS, fetch it first.",
    )


def check_size(size: int, name: str) -> None:
    if size > MOST_BYTES:
        cause = f"{name} has {size:,} bytes, and the limit is {MOST_BYTES:,}."
        raise TooLargeError(cause, EXPORT_LESS)


def check(file: IO[bytes], name: str) -> tuple[int, str]:
    """Checks its version, sizes and checksums. Gives its number of lines, and their SHA-256."""
    check_size(file.seek(0, io.SEEK_END), name)
    if not is_export(file):
        raise not_an_export(name)
    digest, size, count = hashlib.sha256(), 0, 0
    for count, line in enumerate(lines(file, name), 1):
        if count == 1:
            _check_version(line, name)
        size += len(line)
        if size > MOST_UNPACKED_BYTES or count > MOST_LINES:
            limit = f"{MOST_UNPACKED_BYTES:,} bytes or {MOST_LINES:,} lines"
            raise TooLargeError(f"{name} unpacks to over {limit}, which is the limit.", EXPORT_LESS)
        digest.update(line)
    return count, digest.hexdigest()


def lines(file: IO[bytes], name: str) -> Iterator[bytes]:
    file.seek(0)
    is_packed = file.read(len(_GZIP)) == _GZIP
    file.seek(0)
    source = gzip.GzipFile(fileobj=file, mode="rb") if is_packed else file
    try:
        while line := source.readline(MOST_LINE_BYTES + 1):
            if len(line) > MOST_LINE_BYTES:
                cause = f"{name} has a line of over {MOST_LINE_BYTES:,} bytes, which is the limit."
                raise TooLargeError(cause, EXPORT_LESS)
            yield line
    except EOFError:
        raise InputError(f"{name} is cut short.", EXPORT_AGAIN) from None
    except (zlib.error, gzip.BadGzipFile):
        raise InputError(f"{name} is damaged: it cannot be unpacked.", EXPORT_AGAIN) from None


def _check_version(header: bytes, name: str) -> None:
    found = re.match(rb"\s*(\d{1,9})\b", header.removeprefix(_OPENING))
    if not found or not int(found[1]):
        raise not_an_export(name)
    if (version := int(found[1])) > EXPORT_FORMAT:
        raise ConflictError(
            f"{name} is an export in format {version}, "
            f"and this release reads up to format {EXPORT_FORMAT}.",
            "Upgrade koeval.",
        )
