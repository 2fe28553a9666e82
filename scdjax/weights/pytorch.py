"""The one table of PyTorch's names and layouts. It serves both directions."""

import re
from collections.abc import Callable

import numpy as np
from flax import nnx

from scdjax.weights.state import Tensors, assign, check_fit, tensors

Rules = list[tuple[str, str | Callable[[re.Match[str]], str]]]


def _from_one(template: str) -> Callable[[re.Match[str]], str]:
    """Fills a template with a match's groups, counting its first from 1 where we count from 0."""
    return lambda match: template.format(int(match[1]) + 1, *match.groups()[1:])


_RESNET: Rules = [
    (r"stem\.layers\.0\.conv", "conv1"),
    (r"stem\.layers\.0\.norm", "bn1"),
    (r"stages\.(\d)", _from_one("layer{}")),
    (r"layers\.layers\.(\d)\.conv", _from_one("conv{}")),
    (r"layers\.layers\.(\d)\.norm", _from_one("bn{}")),
    (r"shortcut\.conv", "downsample.0"),
    (r"shortcut\.norm", "downsample.1"),
]

# Every rule of a network is applied in turn to each of our names.
_NAMES: dict[str, Rules] = {
    "ResNet": _RESNET,
    "ProjectedEncoder": [
        *_RESNET,
        (r"^encoder", "f"),
        (r"^projector\.hidden", "g.0"),
        (r"^projector\.norm", "g.1"),
        (r"^projector\.output", "g.3"),
    ],
    "TANet": [
        *_RESNET,
        (r"^before", "encoder1"),
        (r"^after", "encoder2"),
        (r"^attention\.(\d)", _from_one("attention_module.attention_layer{}")),
        (r"\.(query|key|value)", lambda match: f".w_{match[1][0]}"),
        (r"rows$", "rel_h"),
        (r"columns$", "rel_w"),
        (r"^down\.(\d)", _from_one("attention_module.downsample{}")),
        (r"^decoder\.(\d)", _from_one("decoder.upsample{}")),
        (r"\.skip_norm", ".bottleneck.norm"),
        (r"\.skip\.", ".bottleneck.conv."),
        (r"\.blend_norm", ".blend_conv.norm"),
        (r"\.blend\.", ".blend_conv.conv."),
        (r"^head\.norm", "bn"),
        (r"^head\.", ""),
    ],
    "VGG": [(r"levels\.(\d)\.(\d)", lambda match: f"features.{(0, 2, 5, 10, 17)[int(match[1])] + 2 * int(match[2])}")],
    "WarpNet": [
        (r"levels\.(\d)\.(\d)", lambda match: f"level_{match[1]}.{2 * int(match[2])}"),
        (r"^decoders\.level", "reg_"),
        (r"^matchability\.final", "matchability.conv3"),
        (r"^matchability", "matchability_net"),
        (r"layers\.(\d)\.conv", r"conv\1.0"),
        (r"layers\.(\d)\.norm", r"conv\1.1"),
    ],
    "PSPNet": [
        (r"stem\.layers\.(\d)\.(conv|norm)", lambda match: f"stem.{3 * int(match[1]) + (match[2] == 'norm')}"),
        *_RESNET,
        (r"^encoder", "backbone"),
        (r"^pools\.(\d)", r"decode_head.psp_modules.\1.1"),
        (r"^blend", "decode_head.bottleneck"),
        (r"^classifier", "decode_head.conv_seg"),
        (r"\.norm", ".bn"),
    ],
    "DinoV2": [
        (r"^(cls_token|position_embeddings)", r"embeddings.\1"),
        (r"^patches", "embeddings.patch_embeddings.projection"),
        (r"^norm", "layernorm"),
        (r"^blocks", "encoder.layer"),
        (r"\.(query|key|value)", r".attention.attention.\1"),
        (r"\.mix", ".attention.output.dense"),
        (r"\.(fc\d)", r".mlp.\1"),
        (r"\.gain(\d)", r".layer_scale\1.lambda1"),
    ],
}
_LEAVES: Rules = [(r"\.(kernel|scale)$", ".weight"), (r"\.(mean|var)$", r".running_\1")]

# DR-TANet's authors read images as BGR.
_BGR_STEMS = ("encoder1.conv1.weight", "encoder2.conv1.weight")


def has_original(module: nnx.Module) -> bool:
    return type(module).__name__ in _NAMES and not getattr(module, "residual", False)


def _key(module: nnx.Module, name: str) -> str:
    for pattern, replacement in _NAMES[type(module).__name__] + _LEAVES:
        name = re.sub(pattern, replacement, name)
    return name


def _their_layout(name: str, key: str, value: np.ndarray) -> np.ndarray:
    if key.endswith(("rel_h", "rel_w")):
        return np.expand_dims(value.T, (1, 2, 4) if key.endswith("h") else (1, 2, 3))
    if name.endswith("kernel"):
        value = value.transpose(3, 2, 0, 1) if value.ndim == 4 else value.T
    return value[:, ::-1] if key in _BGR_STEMS else value


def _our_layout(name: str, key: str, value: np.ndarray) -> np.ndarray:
    if key.endswith(("rel_h", "rel_w")):
        return value.reshape(len(value), -1).T
    value = value[:, ::-1] if key in _BGR_STEMS else value
    if name.endswith("kernel"):
        return value.transpose(2, 3, 1, 0) if value.ndim == 4 else value.T
    return value


def to_state_dict(module: nnx.Module) -> Tensors:
    """The module's weights as its PyTorch original holds them, as views."""
    state = {}
    for name, value in tensors(module).items():
        key = _key(module, name)
        state[key] = _their_layout(name, key, value)
        if key.endswith("running_var"):
            state[key.replace("running_var", "num_batches_tracked")] = np.zeros((), np.int64)
    return state


def load_state_dict(module: nnx.Module, state: Tensors, source: object, *, ignore: tuple[str, ...] = ()) -> Tensors:
    """Loads strictly, but for keys that start with one of `ignore`. Returns the entries that have no place here."""

    def used(key: str) -> bool:
        return not key.startswith(ignore) and not key.endswith("num_batches_tracked")

    expected = {key: value.shape for key, value in to_state_dict(module).items() if used(key)}
    check_fit(expected, {key: value for key, value in state.items() if used(key)}, source)
    keys = {name: _key(module, name) for name in tensors(module)}
    assign(module, {name: _our_layout(name, key, state[key]) for name, key in keys.items()}, source)
    return {key: value for key, value in state.items() if not used(key)}
