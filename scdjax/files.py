"""Writing files so that a kill or a full disk never leaves half of one."""

import os
import uuid

from etils import epath

PathLike = str | os.PathLike[str]


def is_remote(path: PathLike) -> bool:
    return "://" in os.fspath(path)


def resolve(path: PathLike) -> epath.Path:
    """An absolute local path, or a `gs://` one as given."""
    return epath.Path(path) if is_remote(path) else epath.Path(path).expanduser().resolve()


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
