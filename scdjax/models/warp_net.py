"""The warping network: DGC-Net (Melekhov et al. 2019), and a residual form of it for coarsely aligned pairs."""

import dataclasses
import itertools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from scdjax.errors import UserError
from scdjax.models.backbone import CELL, up_to_cell
from scdjax.models.layers import Block, Conv, ConvNorm, Rng
from scdjax.models.registry import register_network
from scdjax.ops import warp
from scdjax.ops.correlation import expected_offset, global_correlation
from scdjax.ops.local import block_mean
from scdjax.ops.norm import unit_length
from scdjax.ops.resize import resize

TOP = 4
"""Level n of a pyramid has the stride 2^n."""
_WIDTHS = ((128, 96, 64, 32),) * 3 + ((128, 128, 96, 64, 32),) * 2
_DILATIONS = ((1, 4, 12, 16), (1, 4, 6, 8), (1, 2, 3, 4), (1,) * 5, (1,) * 5)

Feedback = Callable[[int, Array, Array, Array], Array]
"""From a level, its grid so far, and its warped source and target features, to a term for its decoder's first layer."""


@dataclasses.dataclass(frozen=True)
class LocalCorrelation:
    """How the residual form finds where each cell's best match lies. The defaults were chosen on generated scenes."""

    radius: int = 2
    """In cells."""
    sharpness: float = 30.0
    """Multiplies the cosines before their softmax."""
    smoothing: float = 1.0
    """The sigma, in cells, of the Gaussian that is first laid over them."""


class Decoder(Block):
    def __init__(
        self,
        widths: tuple[int, ...],
        outputs: int,
        *,
        rng: Rng,
        dilations: tuple[int, ...] = (),
        last: int = 3,
        gain: float = 1 / 3,
    ) -> None:
        super().__init__()
        sizes = zip(itertools.pairwise(widths), dilations or itertools.repeat(1), strict=False)
        self.layers = nnx.List(ConvNorm(i, o, 3, rng=rng, dilation=d, bias=True) for (i, o), d in sizes)
        self.final = Conv(widths[-1], outputs, last, rng=rng, bias=True, gain=gain)

    def forward(self, *inputs: Array) -> Array:
        """Further inputs are added to the first convolution's output: the same as more input channels."""
        x, *terms = inputs
        x = jax.nn.relu(self.layers[0].norm(sum(terms, self.layers[0].conv(x))))
        for layer in self.layers[1:]:
            x = layer(x)
        return self.final(x.astype(jnp.float32))


@register_network("warp_net")
class WarpNet(nnx.Module):
    """Finds, from coarse to fine, where a source image shows each pixel of a target image.

    DGC-Net's decoders give absolute grids, and its global correlation ties the weights to one `size`. With `residual`
    they correct the flow so far, starting from none, and also see where a local correlation points. That form works
    untrained, learns in minutes, and stops refining at stride 2, or at the `encoder`'s finest. With `size` 0 it takes
    images as they come. `width` scales the decoders.

    Coordinates are float32 whatever the features are: near the rim of 240 pixels, bfloat16 has steps of half a pixel.
    An absolute grid passes through every layer of DGC-Net's decoders, so those compute in float32 throughout.
    """

    def __init__(
        self,
        size: int = 240,
        width: float = 1.0,
        residual: bool = False,
        matchability: bool = True,
        correlation: LocalCorrelation = LocalCorrelation(),
        encoder: str = "vgg16",
        *,
        rng: Rng,
    ) -> None:
        if size % CELL:
            raise UserError(f"data.size is {size}, but the warping network needs a multiple of {CELL}.")
        self.size, self.residual, self.correlation = size, residual, correlation
        self.pyramid = up_to_cell(encoder, rng)
        self.pyramid.eval()
        self.finest = TOP + 1 - len(self.pyramid.strides)
        if self.pyramid.strides != tuple(2**level for level in range(self.finest, TOP + 1)) or self.finest > 2:
            raise UserError(f"model.encoder is {encoder}, but the warping network needs levels of stride 4, 8 and 16.")
        if not residual and (self.finest or not size):
            raise UserError("DGC-Net needs model.encoder=vgg16 and a square data.view. Or set model.residual=true.")
        self.widths = (3,) * self.finest + self.pyramid.widths
        self.levels = tuple(range(TOP, max(self.finest, int(residual)) - 1, -1))
        self.decoders: nnx.Dict = nnx.Dict()
        for level in self.levels:
            inputs = (size // CELL) ** 2 if level == TOP and not residual else 2 * self.widths[level]
            widths = (
                inputs + (6 + (2 * correlation.radius + 1) ** 2 if residual else 2),
                *(max(4, round(width * w)) for w in _WIDTHS[level]),
            )
            options = {"outputs": 3, "gain": 0.0} if residual else {"outputs": 2}
            self.decoders[f"level{level}"] = Decoder(widths, dilations=_DILATIONS[level], rng=rng, **options)  # type: ignore[arg-type]
        widths = (2 * self.widths[self.finest], 64, 32, 16)
        self.matchability = Decoder(widths, 1, last=1, rng=rng) if matchability else None

    def resized(self, images: Array) -> Array:
        """To the working size."""
        return resize(images.astype(jnp.float32), (self.size, self.size)) if self.size else images

    def features(self, images: Array, dtype: DTypeLike = jnp.float32) -> list[Array]:
        """The frozen pyramid of RGB values of 0 to 255. Where the encoder has no level, it holds the pixels."""
        pixels = self.pyramid.normalization(self.resized(images), dtype)
        return jax.lax.stop_gradient([*(block_mean(pixels, 2**n) for n in range(self.finest)), *self.pyramid(pixels)])

    def _top(self, source: Array, target: Array) -> Array:
        source, target = source.astype(jnp.float32), target.astype(jnp.float32)
        volume = global_correlation(source, target).swapaxes(3, 4).reshape(*target.shape[:3], -1)
        volume = unit_length(jax.nn.relu(volume), 1e-6)
        return self.decoders[f"level{TOP}"](jnp.pad(volume, ((0, 0), (0, 0), (0, 0), (0, 2))))

    def enlarge(self, grid: Array, shape: tuple[int, ...]) -> Array:
        if not self.residual:
            return resize(grid, shape)
        return warp.flow_to_grid(resize(warp.grid_to_flow(grid), shape) * (shape[0] / grid.shape[1]))

    def __call__(
        self, source: list[Array], target: list[Array], feedback: Feedback | None = None
    ) -> list[Float[Array, "n h w 2"]]:
        """A grid for each level of the pyramids, finest first."""
        shape = target[TOP].shape[:3]
        grid = (
            jnp.broadcast_to(warp.identity_grid(shape[1:]), (*shape, 2))
            if self.residual
            else self._top(source[TOP], target[TOP])
        )
        grids = [] if self.residual else [grid]
        for level in range(TOP - len(grids), -1, -1):
            grid = self.enlarge(grid, target[level].shape[1:3])
            if level in self.levels:
                grid = self._refine(level, source[level], target[level], grid, feedback)
            grids.append(grid)
        return grids[::-1]

    def _refine(self, level: int, source: Array, target: Array, grid: Array, feedback: Feedback | None) -> Array:
        decoder = self.decoders[f"level{level}"]
        if self.residual:
            warped = warp.sample(source, jax.lax.stop_gradient(grid), clamp=True)
        else:
            warped = warp.sample(source.astype(jnp.float32), grid)
        terms = [feedback(level, grid, warped, target)] if feedback and level < TOP else []
        if not self.residual:
            return decoder(jnp.concatenate([warped, target, grid], -1, jnp.float32), *terms)
        flow = warp.grid_to_flow(grid)
        hint = expected_offset(warped, target, **dataclasses.asdict(self.correlation))
        seen = warp.in_view(grid)[..., None].astype(jnp.float32)
        hint *= seen  # beyond the source lies its repeated edge, which matches nothing
        inputs = [unit_length(warped), unit_length(target), flow, hint, seen]
        out = decoder(jnp.concatenate(inputs, -1, target.dtype), *terms)
        return warp.flow_to_grid(flow + out[..., :2] + out[..., 2:] * hint[..., :2])

    def match_logit(self, source: list[Array], target: list[Array], grids: list[Array]) -> Float[Array, "n h w 1"]:
        """DGC-Net's matchability. Like its finest decoder, it sees the source as the next coarser grid warps it."""
        assert self.matchability is not None
        finest = self.finest
        warped = warp.sample(source[finest], self.enlarge(grids[finest + 1], target[finest].shape[1:3]))
        return resize(self.matchability(jnp.concatenate([warped, target[finest]], -1)), target[0].shape[1:3])
