"""The true flow of a pair, as a set stores it."""

import io
import zipfile
from pathlib import Path

import numpy as np
from jaxtyping import Float

from scdjax.errors import UserError

FLOW_SUFFIXES = (".npy", ".npz")


def read_flow(source: Path | bytes) -> Float[np.ndarray, "h w 2"]:
    """The pixel offsets in a `.npy` file, or under the key `flow` in an `.npz` file."""
    try:
        stored = np.load(io.BytesIO(source if isinstance(source, bytes) else source.read_bytes()))
        flow = stored if isinstance(stored, np.ndarray) else stored["flow"]
        if flow.shape[2:] != (2,):
            raise ValueError(f"its shape is {flow.shape}")
        return flow.astype(np.float32)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{source if isinstance(source, Path) else 'A prepared pair'} holds no flow ({error}). Save an array of "
            "(height, width, 2) with np.save, or with np.savez under the key `flow`."
        ) from None
