"""A folder for results, which may also hold the user's own files."""

import contextlib
import hashlib
import json
import threading
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from scdjax.errors import UserError, listing
from scdjax.files import write_atomically

RECORD = ".scdjax-outputs.jsonl"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class OutputFolder:
    """Replaces and removes only files that scdjax wrote and nobody has changed since. A hidden record lists them.

    Args:
        root: The folder. It is made when the first file is.
        inputs: Files that the command reads, which must stay even if an earlier run wrote them.
    """

    def __init__(self, root: Path, inputs: Iterable[Path] = ()) -> None:
        self.root, self._lock = root, threading.Lock()
        self._inputs = {path.resolve() for path in inputs}
        self._earlier: dict[str, str] = {}
        if (root / RECORD).is_file():
            lines = (root / RECORD).read_text().splitlines(keepends=True)
            try:
                recorded = dict(json.loads(line) for line in lines if line.endswith("\n"))  # a kill may cut the last
            except (ValueError, TypeError):
                raise UserError(f"{root / RECORD} is damaged. Name another output folder.") from None
            self._earlier = {name: digest for name, digest in recorded.items() if self._is_unchanged(name, digest)}

    def _is_unchanged(self, name: str, digest: str) -> bool:
        path = self.root / name
        inside = path.resolve().is_relative_to(self.root.resolve()) and not path.is_symlink()
        return inside and path.is_file() and _digest(path) == digest

    def check(self, names: Iterable[str]) -> None:
        """Raises unless each of these files can be written without losing anything."""
        taken: dict[Path, None] = {}
        for name in names:
            path = self.root / name
            if path.resolve() in self._inputs:
                raise UserError(f"Writing to {self.root} would overwrite the input {path}. Name another folder.")
            if (path.exists() or path.is_symlink()) and name not in self._earlier:
                taken[path] = None
            taken |= dict.fromkeys(folder for folder in path.parents if folder.is_file())
        if taken:
            raise UserError(
                "These files are in the way of the results. They are not from scdjax, or were changed since, so they "
                f"stay as they are. Move them, or name another output folder:{listing(taken)}"
            )

    @property
    def earlier_results(self) -> set[Path]:
        """The files that earlier runs wrote, and that are as they left them."""
        return {self.root / name for name in self._earlier}

    def clear(self, only: tuple[str, ...] = ("",)) -> None:
        """Removes the results of earlier runs, which would be taken for this one's: those whose names start so."""
        stale = [self.root / name for name in self._earlier if name.startswith(only)]
        self._earlier = {name: digest for name, digest in self._earlier.items() if not name.startswith(only)}
        for path in stale:
            if path.resolve() not in self._inputs:
                path.unlink()
            for folder in path.relative_to(self.root).parents[:-1]:
                with contextlib.suppress(OSError):  # unless it is empty
                    (self.root / folder).rmdir()
        if self._earlier:
            write_atomically(self.root / RECORD, "".join(json.dumps(entry) + "\n" for entry in self._earlier.items()))
        else:
            (self.root / RECORD).unlink(missing_ok=True)

    @contextlib.contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A scratch file that becomes `name` once it is whole."""
        self.check([name])
        target = self.root / name
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex[:8]}.partial{target.suffix}")
        try:
            yield partial
            line = json.dumps([name, _digest(partial)]) + "\n"
            with self._lock, (self.root / RECORD).open("a") as record:
                record.write(line)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as partial:
            partial.write_bytes(content)
