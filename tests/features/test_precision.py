"""What an accelerator is asked for. A CPU multiplies float32 in full whatever it is told, so the request is watched."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from scdjax.cache import BudgetCache
from scdjax.errors import UserError
from scdjax.features import traces
from scdjax.features.compiled import compute_type
from scdjax.features.disk_cache import DiskCache
from scdjax.features.store import FeatureStore
from scdjax.images.sizing import Sizing
from scdjax.inference.detector import Detector
from scdjax.models.encoders.resnet import ResNet
from scdjax.models.registry import build, complete
from scdjax.ops import backend
from scdjax.weights.model import Model


@pytest.mark.parametrize(("precision", "target"), [("float32", "cpu"), ("float32", "tpu"), ("bfloat16", "tpu")])
def test_the_precision_reaches_the_feature_cache_and_detect(precision, target, monkeypatch):
    asked = []

    def watched(encoder, x):
        asked.append((str(x.dtype), jax.config.jax_default_matmul_precision))
        return [jnp.tile(x[:, ::s, ::s, :1], width) for s, width in zip(encoder.strides, encoder.widths, strict=True)]

    monkeypatch.setattr(ResNet, "__call__", watched)
    monkeypatch.setattr(traces, "kept", lambda jitted, *_: jitted)  # or an earlier run's trace would be found
    architecture = complete({"network": "change_vectors", "encoder": "resnet18", "midpoint": 0.3})
    model = Model(build(architecture), architecture, Sizing("resize", 32))
    before, after = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
    with backend.tracing_for(target):
        FeatureStore(model.network.backbone, precision, BudgetCache(0), DiskCache(0))(before)
        Detector(model, align=False, precision=precision).detect(before, after)
    assert asked == [(precision, "highest")] * 2


def test_auto_is_bfloat16_only_on_a_gpu_that_has_it(monkeypatch):
    gpu = SimpleNamespace(compute_capability="8.0", device_kind="Tesla T4")
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "local_devices", lambda: [gpu])
    assert compute_type("auto") == "bfloat16"
    gpu.compute_capability = "7.5"
    assert compute_type("auto") == "float32"
    with pytest.raises(UserError, match="T4 cannot compute in bfloat16"):
        compute_type("bfloat16")
