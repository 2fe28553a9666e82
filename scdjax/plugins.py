"""Tables of named parts, which the package and other people's packages fill in the same way."""

import functools
import importlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from scdjax.errors import UserError

ENTRY_POINT_GROUP = "scdjax.plugins"
HOW_TO_ADD = "install the package that defines it, or name its module with `scdjax --plugin MODULE`"


def load_plugin(module: str) -> None:
    """Imports a module, whose decorators then register its parts."""
    try:
        importlib.import_module(module)
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"The plug-in {module} cannot be imported: {type(error).__name__}: {error}") from error


@functools.cache
def _load_installed_plugins() -> None:
    from importlib import metadata

    for entry_point in metadata.entry_points(group=ENTRY_POINT_GROUP):
        load_plugin(entry_point.module)


def _missing_methods(part: object) -> list[str]:
    names = dir(part) if isinstance(part, type) else []
    return [name for name in names if getattr(getattr(part, name, None), "__isabstractmethod__", False)]


def _origin(part: Any) -> str:
    function = getattr(part, "func", part)  # a functools.partial has no name of its own
    return f"{function.__module__}.{function.__qualname__}"


class Registry[Part](Mapping[str, Part]):
    """The parts of one `kind`, by name. Importing the module `built_in` registers the package's own.

    Installed plug-ins are imported when a name is not found, or when all names are listed.
    """

    def __init__(self, kind: str, built_in: str | None = None) -> None:
        self.kind, self._built_in = kind, built_in
        self._parts: dict[str, Any] = {}

    def register[Given](self, name: str) -> Callable[[Given], Given]:
        if not isinstance(name, str):
            raise UserError(f'register_{self.kind} takes a name: write @register_{self.kind}("my_{self.kind}").')

        def add(part: Given) -> Given:
            if not _origin(part).startswith("scdjax."):
                self._load_built_in()
            # The same definition may come again, as when a notebook's cell is run twice.
            if name in self._parts and _origin(self._parts[name]) != _origin(part):
                raise UserError(
                    f"{_origin(part)} cannot be the {self.kind} {name!r}: {_origin(self._parts[name])} has that name."
                )
            self._parts[name] = part
            return part

        return add

    def _load_built_in(self) -> None:
        if self._built_in:
            importlib.import_module(self._built_in)

    def __contains__(self, name: object) -> bool:
        self._load_built_in()
        if name not in self._parts:
            _load_installed_plugins()
        return name in self._parts

    def __getitem__(self, name: str) -> Part:
        if name not in self:
            raise UserError(f"There is no {self.kind} {name!r}. Choose one of {', '.join(self)}; or {HOW_TO_ADD}.")
        part = self._parts[name]
        if missing := _missing_methods(part):
            raise UserError(f"The {self.kind} {name!r} ({_origin(part)}) must define: {', '.join(missing)}.")
        return part

    def __iter__(self) -> Iterator[str]:
        self._load_built_in()
        _load_installed_plugins()
        return iter(list(self._parts))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def plugin_of(self, name: str) -> str | None:
        """The module that defines a part, unless it is one of the package's own."""
        part: Any = self[name]
        module = getattr(part, "func", part).__module__
        return None if module.partition(".")[0] == "scdjax" else module
