"""Calling GDAL, through rasterio, with settings that end with the call."""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from typing import Any

CACHE_BYTES = 256 * 2**20
"""Of decoded blocks. GDAL's own limit is 5% of the machine's memory."""

# The cache's limit and the warning filters belong to the whole process, and a dataset serves one thread at a time.
_TURN = threading.RLock()


@contextlib.contextmanager
def gdal(**options: str) -> Iterator[Any]:
    """Gives the rasterio module, which takes a while to import. One thread is inside at a time."""
    import rasterio
    import rasterio.warp

    no_network = {"CPL_VSIL_CURL_ALLOWED_FILENAME": "none"}
    with _TURN, rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES, **no_network, **options), warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        yield rasterio
