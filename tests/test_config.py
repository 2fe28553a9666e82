"""Configs as other people write them."""

import pytest
from ml_collections import ConfigDict

from scdjax import UserError, config


def test_a_methods_own_keys_take_overrides():
    own = config.defaults("mine")
    own.model.update(widths=[16, 32], stages=("a",), dropped=(), depth=None, output_stride=8, width=None)
    given = {"model.widths": "[8,24]", "model.stages": "b,c", "model.dropped": (1, 2), "model.depth": "3"}
    model = config.load(own, given).model
    assert (model.widths, model.stages, model.dropped, model.depth) == ([8, 24], ("b", "c"), (1, 2), 3)
    with pytest.raises(UserError, match=r"model\.widths cannot be"):
        config.load(own, {"model.widths": "8,wide"})


def test_shared_keys_that_a_config_lacks_get_their_defaults():
    loaded = config.load(ConfigDict({"task": "mine", "data": {"size": 64}, "model": {"gain": 2}}), {"patience": 3})
    assert (loaded.data.size, loaded.data.val_fold, loaded.batch_size, loaded.patience) == (64, -1, 8, 3)
    assert loaded.model.to_dict() == {"gain": 2}


@pytest.mark.parametrize(("given", "message"), [(ConfigDict(), "no key `task`"), ({"task": "mine"}, "is a dict")])
def test_what_is_no_config_is_named(given, message):
    with pytest.raises(UserError, match=message):
        config.load(given)
