import os

import dm_pix
import jax
import numpy as np

from scdjax.data.augment import dsp_augment, turn_hue
from scdjax.models.base import IMAGENET


def test_the_hue_turns_as_dm_pix_turns_it():
    image = np.random.default_rng(0).integers(0, 5, (32, 32, 3)).astype(np.float32) / 4  # with greys and ties
    for turn in (-0.2, 0.05):
        np.testing.assert_allclose(*(jax.jit(f)(image, turn) for f in (turn_hue, dm_pix.adjust_hue)), atol=1e-5)


def test_colours_do_not_depend_on_what_the_augmentation_is_fused_with():
    images = np.random.default_rng(0).integers(0, 256, (16, 64, 64, 3), np.uint8)
    keys, augment = jax.random.split(jax.random.key(0), 16), jax.vmap(dsp_augment)
    usual_generator = {"xla_cpu_use_fusion_emitters": True} if "fusion_emitters" in os.environ["XLA_FLAGS"] else {}
    fused = jax.jit(lambda *inputs: IMAGENET(augment(*inputs)), compiler_options=usual_generator)(keys, images)
    np.testing.assert_allclose(fused, IMAGENET(jax.jit(augment)(keys, images)), atol=1e-4)
