"""The error that a user can mend."""

from collections.abc import Iterable


class UserError(Exception):
    """A mistake in a file, key or flag. The message names it and the mend; the command line shows no traceback."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, each on an indented line."""
    lines = [str(item) for item in items]
    if len(lines) > most:
        lines[most:] = [f"... and {len(lines) - most} more"]
    return "".join(f"\n  {line}" for line in lines)
