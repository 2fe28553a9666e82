"""Writing files so that a kill or a full disk never leaves half of one."""

import contextlib
import os
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

from etils import epath

from scdjax.errors import UserError

PathLike = str | os.PathLike[str]


def is_remote(path: PathLike) -> bool:
    return "://" in os.fspath(path)


def resolve(path: PathLike) -> epath.Path:
    """An absolute local path, or a `gs://` one as given."""
    return epath.Path(path) if is_remote(path) else epath.Path(path).expanduser().resolve()


@contextlib.contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A scratch folder that becomes `target` once it is whole."""
    if target.exists() and any(target.iterdir()):
        raise UserError(f"{target} is not empty. Name a new folder.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
        yield Path(scratch) / "folder"
        (Path(scratch) / "folder").replace(target)


def write_atomically(path: PathLike, content: bytes | str) -> None:
    target = epath.Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        # A file name that is no valid UTF-8 reaches text as lone surrogates.
        partial.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
