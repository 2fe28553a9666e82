"""Telling a damaged checkpoint from a store that fails for now, by the errors of orbax and of tensorstore under it."""

import errno
import json
import re
from collections.abc import Iterator

# Tensorstore's errors are ValueErrors: "STATUS: what happened [os_error_code='28'] [source locations=...]".
_STATUSES_OF_DAMAGE = ("DATA_LOSS", "NOT_FOUND", "OUT_OF_RANGE", "FAILED_PRECONDITION")
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DENIED = (errno.EACCES, errno.EPERM, errno.EROFS)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _error_number(error: BaseException) -> int | None:
    for each in _chain(error):
        if isinstance(each, OSError) and each.errno:
            return each.errno
        if match := re.search(r"os_error_code='(\d+)'", str(each)):
            return int(match[1])
    return None


def is_damage(error: BaseException) -> bool:
    """Whether a file is missing or has the wrong content. Anything else may be gone at the next try."""
    return _error_number(error) in (None, errno.ENOENT) and any(
        isinstance(each, json.JSONDecodeError | UnicodeDecodeError | FileNotFoundError)
        or str(each).startswith(_STATUSES_OF_DAMAGE)
        for each in _chain(error)
    )


def cause(error: BaseException) -> str:
    *_, root = _chain(error)
    return re.sub(r" \[\w[\w ]*='.*", "", str(root), flags=re.S) or type(root).__name__


def mend(error: BaseException) -> str:
    if _error_number(error) in _FULL:
        return "Free some space there, and run the same command again."
    denied = re.search(r"PERMISSION_DENIED|UNAUTHENTICATED|\b40[13] |Forbidden", cause(error))
    if denied or _error_number(error) in _DENIED or any(isinstance(each, PermissionError) for each in _chain(error)):
        return "Access was denied: check the permissions or credentials, and run the same command again."
    return "Run the same command again once the cause is gone."
