"""The network that DSP and Barlow Twins pretrain: a ResNet and a projector."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from scdjax.errors import UserError
from scdjax.models.encoders.resnet import ResNet
from scdjax.models.layers import BatchNorm, Linear, Rng
from scdjax.models.registry import register_network


class Projector(nnx.Module):
    def __init__(self, inputs: int, *, rng: Rng) -> None:
        self.hidden = Linear(inputs, 512, rng=rng, bias=False)
        self.norm = BatchNorm(512)
        self.output = Linear(512, 256, rng=rng)

    def __call__(self, x: Array) -> Array:
        return self.output(jax.nn.relu(self.norm(self.hidden(x))))


@register_network("projected_encoder")
class ProjectedEncoder(nnx.Module):
    def __init__(self, encoder: str = "resnet50", output_stride: int = 16, *, rng: Rng) -> None:
        if output_stride not in (16, 32):
            raise UserError(f"model.output_stride is {output_stride}. Choose one of: 16, 32.")
        self.encoder = ResNet(encoder, output_stride=output_stride, rng=rng)
        self.projector = Projector(self.encoder.widths[-1], rng=rng)

    def __call__(
        self, x: Float[Array, "n h w 3"], *, local: bool = False
    ) -> tuple[Float[Array, "n y x c"], Float[Array, "n ... 256"]]:
        """The last feature map, and the projection of its mean or, if `local`, of each cell. Both are float32."""
        features = self.encoder(x)[-1].astype(jnp.float32)
        return features, self.projector(features if local else features.mean((1, 2)))
