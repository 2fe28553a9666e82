"""The closer look, with a network that cannot see a thing until it is some pixels wide."""

import jax.numpy as jnp
import numpy as np
import pytest

import scdjax
from scdjax.evaluation.scores import count
from scdjax.images.sizing import Sizing
from scdjax.models.base import ChangeModel
from scdjax.models.prediction import Prediction
from scdjax.ops.resize import blur
from scdjax.weights.model import Model

SIDE = 1152
GROUND = np.random.default_rng(0).integers(60, 100, (SIDE, SIDE, 3), np.uint8)


class Blurred(ChangeModel):
    def predict(self, before, after, dtype=None):
        differs = jnp.abs(before / 255 - after / 255).mean(-1, keepdims=True) / 0.6
        return Prediction(blur(jnp.minimum(differs, 1), 2.0)[..., 0])


def detect(things, zoom=3.0, **options):
    after = np.where(things[..., None], np.uint8(240), GROUND)
    detector = scdjax.load(Model(Blurred(), {}, Sizing("area", 384, zoom=zoom)), align=False, **options)
    return detector.detect(GROUND, after)


def squares(side, corners):
    things = np.zeros((SIDE, SIDE), bool)
    for top, left in corners:
        things[top : top + side, left : left + side] = True
    return things


def test_things_that_the_first_look_misses_are_found_in_their_places_even_at_the_edges():
    things = squares(9, [(2, 2), (500, 701), (SIDE - 9, 333), (77, SIDE - 9)])
    assert not detect(things, zoom=1.0).mask[100:-100, 100:-100].any()
    result = detect(things)
    assert len(result.objects) == 4 and count(result.mask, things).f1 > 0.85


def test_outlines_follow_the_photo():
    things = squares(150, [(301, 401)])
    things[301:451:30, 551:560] = things[302:451:30, 551:560] = things[303:451:30, 551:560] = True
    things[340:400, 440:449] = False
    first, closer = (np.count_nonzero(detect(things, zoom).mask != things) for zoom in (1.0, 3.0))
    assert closer < 0.5 * first


@pytest.mark.parametrize("side, options", [(0, {}), (9, {"scale": 1 / 3})])
def test_there_is_no_second_look_without_a_doubt_or_at_a_given_scale(side, options):
    assert detect(squares(side, [(500, 500)]), **options).prediction.probability.shape == (384, 384)
