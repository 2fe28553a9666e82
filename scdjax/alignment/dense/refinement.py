"""The dense stage as a refinement of the `Aligner`."""

from scdjax.alignment.dense.depth import follow_depth
from scdjax.alignment.dense.epipolar import find_parallax
from scdjax.alignment.working_pair import WorkingPair, on_one_grid
from scdjax.geometry.warp import Warp


def dense_refinement(pair: WorkingPair, warp: Warp) -> Warp:
    """Follows depth if the camera moved through a scene that has some."""
    if on_one_grid(*pair.photos) or (parallax := find_parallax(pair, warp)) is None:
        return warp
    return follow_depth(pair, parallax)
