"""The judge: which of the stages' proposals to follow, if any."""

from collections.abc import Callable, Iterable

from scdjax.alignment.crops import shows_a_crop
from scdjax.alignment.evidence import gather
from scdjax.alignment.moved_thing import follows_one_thing
from scdjax.alignment.proposal import Proposal, span
from scdjax.alignment.working_pair import WorkingPair
from scdjax.geometry.warp import Warp

Judge = Callable[[WorkingPair, Iterable[Proposal]], Warp | None]
"""Chooses the warp of a pair, or None if its photos share no view. A stage runs only when its proposal is asked for."""


def judge(pair: WorkingPair, proposals: Iterable[Proposal]) -> Warp | None:
    """Takes the first conclusive proposal, or else the first of any kind, if it is better than staying in place."""
    chosen = None
    for proposal in proposals:
        if chosen is None or proposal.conclusive:
            chosen = proposal
        if proposal.conclusive:
            break
    if chosen is not None and _is_worth_following(pair, chosen):
        return chosen.warp
    return pair.warp(pair.unmoved) if chosen is not None or pair.already_aligned() else None


def _is_worth_following(pair: WorkingPair, proposal: Proposal) -> bool:
    """Whether the move is not negligible, and the evidence for it is spread over the scene."""
    settings, warp = pair.settings, proposal.warp
    if pair.mean_shift(warp.homography) < settings.min_shift:
        return False
    if shows_a_crop(pair, warp.homography):
        return True
    evidence = gather(pair, warp)
    if (
        not proposal.conclusive
        and pair.already_aligned()
        and evidence.for_move.mean() < settings.min_confirmed_area
        and span(pair.recognise(warp.homography).places, warp, settings) < settings.min_rough_span
    ):
        return False  # a rough fit to one part of the view goes wild in the others
    return not follows_one_thing(pair, warp.homography, evidence)
