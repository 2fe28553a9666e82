"""PSPNet (Zhao et al. 2017). The defaults are mmsegmentation's `pspnet_r50-d8` for Cityscapes."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from scdjax.models.encoders.resnet import ResNet
from scdjax.models.layers import Conv, ConvNorm, Rng
from scdjax.models.registry import register_network
from scdjax.ops.resize import average_pool, resize

BINS = (1, 2, 3, 6)


@register_network("pspnet")
class PSPNet(nnx.Module):
    def __init__(
        self, encoder: str = "resnet50", classes: int = 19, width: int = 512, stages: int = 4, *, rng: Rng
    ) -> None:
        self.encoder = ResNet(encoder, output_stride=8, stages=stages, deep_stem=encoder == "resnet50", rng=rng)
        inputs = self.encoder.widths[-1]
        self.pools = nnx.List(ConvNorm(inputs, width, 1, rng=rng) for _ in BINS)
        self.blend = ConvNorm(inputs + len(BINS) * width, width, 3, rng=rng)
        self.classifier = Conv(width, classes, 1, rng=rng, bias=True)

    def __call__(self, x: Float[Array, "n h w 3"]) -> Float[Array, "n y x classes"]:
        """Logits at stride 8, from images normalised as for ImageNet."""
        x = self.encoder(x)[-1]
        context = [
            resize(pool(average_pool(x, (bins, bins))), x.shape[1:3])
            for pool, bins in zip(self.pools, BINS, strict=True)
        ]
        return self.classifier(self.blend(jnp.concatenate([x, *context], -1))).astype(jnp.float32)
