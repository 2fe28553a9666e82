"""Local attention with no unfolded keys.

The map is cut into tiles. A tile's queries meet all keys of the tile and its halo in one matrix product, and a
constant mask leaves each query its own window.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from scdjax.ops import backend
from scdjax.ops.matmul import matmul
from scdjax.ops.tiles import tiles

_OUTSIDE = -1e30


def _offsets(tile: int, radius: int) -> np.ndarray:
    """One-hot (query, key, place in the query's window); all zero for a key outside the window."""
    offset = np.arange(tile + 2 * radius) - np.arange(tile)[:, None]
    return (offset[..., None] == np.arange(2 * radius + 1)).astype(np.float32)


def local_attention(
    queries: Float[Array, "n h w c"],
    keys: Float[Array, "n h w c"],
    values: Float[Array, "n h w c"],
    *,
    radius: tuple[int, int],
    groups: int,
    embeddings: tuple[Float[Array, "rows c"], Float[Array, "columns c"]] | None = None,
) -> Float[Array, "n h w c"]:
    """Unscaled softmax attention over a zero-padded window of 2 * radius + 1 rows and columns.

    `embeddings` are added to the keys by their row and by their column in the window.
    """
    if radius == (0, 0):
        return values
    n, h, w, c = queries.shape
    # Accelerators want large products; a CPU pays for every masked logit.
    side = (4 if all(radius) else 8) * (1 if backend.target() == "cpu" else 2)
    tile = min(side if radius[0] else 1, h), min(side if radius[1] else 1, w)
    q = tiles(queries, groups, tile, (0, 0))
    k, v = (tiles(x, groups, tile, radius) for x in (keys, values))
    outer, depth, span = q.shape[:4], q.shape[-1], k.shape[4:6]
    rows, columns = _offsets(tile[0], radius[0]), _offsets(tile[1], radius[1])
    wide, matrix = jnp.promote_types(q.dtype, jnp.float32), (tile[0] * tile[1], span[0] * span[1])

    def flat(x: Array) -> Array:
        return x.reshape(-1, x.shape[4] * x.shape[5], depth)

    terms: list[Any] = []  # of the logits, (n, tile rows, tile columns, groups, *tile, *span)
    if embeddings is not None:
        by_row, by_column = (
            (places.reshape(-1, len(table)) @ table).reshape(*places.shape[:2], groups, depth).astype(q.dtype)
            for places, table in zip((rows, columns), embeddings, strict=True)
        )
        terms.append(jnp.einsum("nabgyxd,yigd->nabgyxi", q, by_row, preferred_element_type=wide)[..., :, None])
        terms.append(jnp.einsum("nabgyxd,xjgd->nabgyxj", q, by_column, preferred_element_type=wide)[..., None, :])
    terms.append((1 - np.einsum("yir,xjs->yxij", rows, columns)) * _OUTSIDE)
    if backend.for_accelerator():
        bias = jnp.asarray(sum(terms)).reshape(-1, 1, *matrix)
        q, k, v = (flat(x)[:, :, None] for x in (q, k, v))  # each tile and group is a batch of one head
        out = jax.nn.dot_product_attention(q, k, v, bias, scale=1.0)
    else:
        logits = sum(terms, matmul(flat(q), flat(k).mT, wide).reshape(*outer, *tile, *span)).reshape(-1, *matrix)
        # The softmax divides after the product, where there are fewer values.
        weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max(-1, keepdims=True)))
        out = (matmul(weights.astype(v.dtype), flat(v)) / weights.sum(-1, keepdims=True)).astype(v.dtype)
    out = out.reshape(*outer, *tile, depth).transpose(0, 1, 4, 2, 5, 3, 6)
    return out.reshape(n, outer[1] * tile[0], outer[2] * tile[1], c)[:, :h, :w]


def global_attention(
    queries: Float[Array, "n t c"], keys: Float[Array, "n t c"], values: Float[Array, "n t c"], head_width: int
) -> Float[Array, "n t c"]:
    """Scaled multi-head attention of every token to every other."""
    n, tokens, _ = queries.shape
    if backend.for_accelerator():
        heads = (x.reshape(n, tokens, -1, head_width) for x in (queries, keys, values))
        return jax.nn.dot_product_attention(*heads).reshape(n, tokens, -1)
    q, k, v = (
        x.reshape(n, tokens, -1, head_width).transpose(0, 2, 1, 3) for x in (queries * head_width**-0.5, keys, values)
    )
    logits = jnp.matmul(q, k.transpose(0, 1, 3, 2), preferred_element_type=jnp.float32)
    return (jax.nn.softmax(logits).astype(v.dtype) @ v).transpose(0, 2, 1, 3).reshape(n, tokens, -1)
