"""The losses of DSP (Ramkumar, Arani and Zonooz 2022) and Barlow Twins. They take the global batch, in float32."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from scdjax.ops.norm import unit_length

_EXACT = jax.lax.Precision.HIGHEST


def barlow_twins(a: Float[Array, "b d"], b: Float[Array, "b d"], *, redundancy: float = 0.005) -> Float[Array, ""]:
    """Distance of the cross-correlation from the identity (DSP, eq. 2 with its misprint mended, and eq. 3)."""

    def standardized(z: Array) -> Array:
        # The epsilon keeps a dead feature, or a batch of identical pairs, from dividing zero by zero.
        return (z - z.mean(0)) * jax.lax.rsqrt(z.var(0, ddof=1) + 1e-6)

    correlation = jnp.matmul(standardized(a).T, standardized(b), precision=_EXACT) / len(a)
    identity = jnp.eye(len(correlation))
    return jnp.sum(jnp.square(correlation - identity) * jnp.where(identity, 1.0, redundancy))


def invariant_prediction(a: Float[Array, "b d"], b: Float[Array, "b d"]) -> Float[Array, ""]:
    """Jensen-Shannon divergence between two views' softmaxed embeddings (DSP, eq. 4)."""
    log_a, log_b = jax.nn.log_softmax(a), jax.nn.log_softmax(b)
    log_mean = jnp.logaddexp(log_a, log_b) - jnp.log(2.0)
    return 0.5 * (jnp.exp(log_a) * (log_a - log_mean) + jnp.exp(log_b) * (log_b - log_mean)).sum(-1).mean()


def change_consistency(before: Float[Array, "b 2 ..."], after: Float[Array, "b 2 ..."]) -> Float[Array, ""]:
    """How much the b x b similarities of before to after differ between two views (DSP, eq. 5)."""
    before, after = (x.reshape(len(x), 2, -1) for x in (before, after))
    similarity = unit_length(jnp.einsum("ivd,jvd->vij", before, after, precision=_EXACT))
    return jnp.square(similarity[0] - similarity[1]).mean()


def dsp_terms(
    embeddings: Float[Array, "b 2 2 d"],
    features: Float[Array, "b 2 2 ..."],
    *,
    differencing: bool = True,
    redundancy: float = 0.005,
) -> dict[str, Float[Array, ""]]:
    """The three unweighted terms of eq. 6. Axis 1 is the time and axis 2 the augmented view.

    Without differencing, before is correlated with after: the paper's Barlow Twins baseline.
    """
    before, after = embeddings[:, 0], embeddings[:, 1]
    difference = jnp.abs(before - after)
    twins = (difference[:, 0], difference[:, 1]) if differencing else (before[:, 0], after[:, 0])
    return {
        "ssl": barlow_twins(*twins, redundancy=redundancy),
        "ip": invariant_prediction(before[:, 0], before[:, 1]) + invariant_prediction(after[:, 0], after[:, 1]),
        "cr": change_consistency(features[:, 0], features[:, 1]),
    }


def effective_rank(embeddings: Float[Array, "b d"]) -> Float[Array, ""]:
    """How many directions the batch spreads over (the participation ratio): b - 1 at best, 1 or less in a collapse."""
    centred = embeddings - embeddings.mean(0)
    gram = centred.T @ centred
    return jnp.square(jnp.trace(gram)) / (jnp.square(gram).sum() + 1e-20)
