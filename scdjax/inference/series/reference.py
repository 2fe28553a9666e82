"""Choosing the photo that a series starts from, since its very first may be black, fogged or of another place."""

from collections.abc import Callable, Sequence

from scdjax.errors import UserError, listing
from scdjax.images.bands import Bands
from scdjax.images.frame import Frame
from scdjax.images.reading import read_frame
from scdjax.inference.series.order import Shot
from scdjax.inference.series.screening import Look, reduced

_CANDIDATES = 5  # enough for three good photos to outvote two of another place
_SIDE = 1024  # pixels at which they are held


def first_usable(shots: Sequence[Shot], bands: Bands | None, share_a_view: Callable[[Frame, Frame], bool]) -> int:
    """The place of the first clear photo in the largest group that shares a view, among the first few that are lit."""
    looks: dict[int, Look] = {}
    lit: dict[int, Frame] = {}
    faults = []
    for place, shot in enumerate(shots):
        try:
            frame = reduced(read_frame(shot.source, bands=bands), _SIDE)
        except UserError as error:
            faults.append(error)
            continue
        looks[place] = Look.of(frame)
        lit |= {} if looks[place].is_dark else {place: frame}
        if len(lit) == _CANDIDATES:
            break
    if not looks:
        raise UserError(f"None of the {len(shots)} photos can be read:{listing(faults)}")
    candidates, group = [place for place in lit if not looks[place].is_plain], list[int]()
    for place in candidates:
        later = [other for other in candidates if other > place]
        if len(later) >= len(group) and place not in group:
            group = max(group, [place, *(other for other in later if share_a_view(lit[place], lit[other]))], key=len)
    if len(group) > 1:
        usual = max((looks[place] for place in group), key=lambda look: look.detail)
    else:  # a scene that is dark or plain by nature, or no scene at all
        group, usual = list(looks), Look.usual(list(looks.values()))
    return next((place for place in group if not looks[place].fault(usual)), group[0])
