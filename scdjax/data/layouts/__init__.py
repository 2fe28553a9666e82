"""Finding the pairs of a data set as it lies on disk. docs/data.md lists the layouts."""

from scdjax.data.layouts.registry import LAYOUTS, Layout, register_layout
from scdjax.data.layouts.search import find_files
from scdjax.data.pairs import Files

__all__ = ["LAYOUTS", "Files", "Layout", "find_files", "register_layout"]
