"""Opening a user's file, with one wording for whatever stops that, and limits on what it may ask for."""

import bz2
import gzip
import lzma
import os
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import IO, Any

from exposim.simulation.errors import InputError

_OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ANY_FILE_BYTES, _MOST_EXPANSION = 250_000_000, 100
_MOST_UNNAMED_NODES = 10_000_000


@dataclass(frozen=True)
class Input:
    """A file or an object from Python, and what the user has declared of it."""

    source: Any
    columns: Mapping[str, str | int] = field(default_factory=dict)
    """From role to a column's name, or its number counted from 1. With 0, no column has the role."""
    key: str = "columns"
    """The setting that `columns` came from."""
    layout: str | None = None
    encoding: str | None = "utf-8"
    """This and `layout` are None where no setting gives them, so that no message advises one."""
    separator: str | None = None

    @property
    def path(self) -> Path | None:
        return Path(self.source).expanduser() if isinstance(self.source, str | os.PathLike) else None


def extension(path: Path) -> str:
    """The extension that tells the format: `.csv` for `edges.CSV.gz`."""
    return (Path(path.stem) if path.suffix.lower() in _OPENERS else path).suffix.lower()


def read_bytes(path: Path, most: int | None = None) -> bytes:
    """The file, decompressed, or only so many of its first bytes."""
    opener = _OPENERS.get(path.suffix.lower(), open)
    try:
        with opener(path, "rb") as file:
            if most or opener is open:
                return bytes(file.read(most))
            content = BytesIO()
            while piece := file.read(1 << 24):
                check_expansion(path, content.tell() + len(piece))
                content.write(piece)
            return content.getvalue()
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file. Check the path.") from None
    except EOFError:
        raise InputError(f"{path} is truncated: its compressed data stop early. Fetch it again.") from None
    except (OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def read_text(path: Path, encoding: str | None) -> str:
    """The file's text, in which every kind of line end is a newline."""
    try:
        return TextIOWrapper(BytesIO(read_bytes(path)), encoding or "utf-8").read().removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"encoding: '{encoding}' is unknown. Give a name such as \"latin-1\".") from None
    except UnicodeError:
        key = ', or name its encoding, as in encoding = "latin-1", "cp1252" or "utf-16"' if encoding else ""
        problem = f"{path} is not {(encoding or 'utf-8').upper()} text."
        raise InputError(f"{problem} Save it as UTF-8{key}.") from None


def check_expansion(path: Path, size: int) -> None:
    """Refuses a packed file that would unpack to `size` bytes, if real data never pack so tightly."""
    if size > (limit := max(_ANY_FILE_BYTES, _MOST_EXPANSION * path.stat().st_size)):
        raise InputError(
            f"{path} expands to more than {limit / 1e6:,.0f} MB, the limit for a packed file of its size. "
            "If it really holds that much, unpack it or save it as CSV."
        )


def check_node_count(name: str, nodes: int, entries: int) -> None:
    """Refuses a declared number of nodes that would take the memory before anything else is read."""
    if nodes > 2 * entries + _MOST_UNNAMED_NODES:
        raise InputError(
            f"{name} declares {nodes:,} nodes, and the limit is {_MOST_UNNAMED_NODES:,} more than its "
            "entries could name. Correct the count, or give the edges as a table."
        )


@contextmanager
def parsed_as(path: Path, form: str) -> Iterator[None]:
    """Words the failure of a library's parser, each of which raises errors of many types."""
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(f"{path} cannot be read as {form}: {cause}. Export it again.") from None
