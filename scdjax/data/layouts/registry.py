"""The table of layouts, which other packages add to."""

from collections.abc import Callable, Iterable
from pathlib import Path

from scdjax.data.pairs import Files
from scdjax.plugins import Registry

Layout = Callable[[Path], Iterable[Files]]
LAYOUTS: Registry[Layout] = Registry("layout", built_in="scdjax.data.layouts.built_in")


def register_layout(name: str) -> Callable[[Layout], Layout]:
    """A decorator that teaches every command another way in which pairs lie on disk.

    The function gets the data folder. It yields a `Files` for each pair, always in the same order, and nothing for a
    folder that is not its own. Plug-ins are asked before the built-in layouts, and the first that yields is taken.

    Args:
        name: Unique among the layouts.

    Example:
        >>> @register_layout("inspections")
        ... def inspections(root: Path) -> Iterable[Files]:
        ...     for part in sorted(root.glob("part_*/golden.png")):
        ...         yield Files(part.parent.name, before=part, after=part.with_name("sample.png"))
    """
    return LAYOUTS.register(name)


def recognise(root: Path) -> list[Files]:
    """The pairs of the first layout that finds any."""
    for name in sorted(LAYOUTS, key=lambda name: LAYOUTS.plugin_of(name) is None):
        if found := list(LAYOUTS[name](root) or ()):
            return found
    return []
