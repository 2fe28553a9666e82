"""From whatever a user gives as an image to a `Frame`."""

import os

import numpy as np
from PIL import Image

from scdjax.images.frame import Frame
from scdjax.images.margins import picture_within_margin
from scdjax.images.photos import read_image

ImageLike = str | os.PathLike[str] | bytes | Image.Image | np.ndarray | Frame


def read_frame(source: ImageLike) -> Frame:
    if isinstance(source, Frame):
        return source
    pixels = read_image(source)
    return Frame(pixels, picture_within_margin(pixels))


def read_frames(before: ImageLike, after: ImageLike) -> tuple[Frame, Frame]:
    """The two photos of a pair."""
    return read_frame(before), read_frame(after)
