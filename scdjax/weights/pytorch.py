"""PyTorch's names and layouts, in both directions. An encoder's names are in its `EncoderSpec`."""

import re
from collections.abc import Callable

import numpy as np
from flax import nnx

from scdjax.models.encoder import Encoder, KeyNames, encoder_spec
from scdjax.models.encoders import resnet
from scdjax.models.projector import ProjectedEncoder
from scdjax.models.pspnet import PSPNet
from scdjax.models.tanet import TANet
from scdjax.models.warp_net import WarpNet
from scdjax.weights.state import Tensors, assign, check_fit, tensors, variables


def _from_one(template: str) -> Callable[[re.Match[str]], str]:
    """Fills a template with a match's groups, counting its first from 1 where we count from 0."""
    return lambda match: template.format(int(match[1]) + 1, *match.groups()[1:])


# Every rule of a network is applied in turn to each of our names.
_NAMES: dict[type, KeyNames] = {
    ProjectedEncoder: [
        *resnet.KEY_NAMES,
        (r"^encoder", "f"),
        (r"^projector\.hidden", "g.0"),
        (r"^projector\.norm", "g.1"),
        (r"^projector\.output", "g.3"),
    ],
    TANet: [
        *resnet.KEY_NAMES,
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
    WarpNet: [
        (r"levels\.(\d)\.(\d)", lambda match: f"level_{match[1]}.{2 * int(match[2])}"),
        (r"^decoders\.level", "reg_"),
        (r"^matchability\.final", "matchability.conv3"),
        (r"^matchability", "matchability_net"),
        (r"layers\.(\d)\.conv", r"conv\1.0"),
        (r"layers\.(\d)\.norm", r"conv\1.1"),
    ],
    PSPNet: [
        (r"stem\.layers\.(\d)\.(conv|norm)", lambda match: f"stem.{3 * int(match[1]) + (match[2] == 'norm')}"),
        *resnet.KEY_NAMES,
        (r"^encoder", "backbone"),
        (r"^pools\.(\d)", r"decode_head.psp_modules.\1.1"),
        (r"^blend", "decode_head.bottleneck"),
        (r"^classifier", "decode_head.conv_seg"),
        (r"\.norm", ".bn"),
    ],
}
_LEAVES: KeyNames = [(r"\.(kernel|scale)$", ".weight"), (r"\.(mean|var)$", r".running_\1")]

# DR-TANet's authors read images as BGR.
_BGR_STEMS = ("encoder1.conv1.weight", "encoder2.conv1.weight")


def has_original(module: nnx.Module) -> bool:
    """Whether there is a PyTorch class that takes its state dict."""
    if isinstance(module, TANet):
        return isinstance(module.before, resnet.ResNet)
    return isinstance(module, Encoder) or (type(module) in _NAMES and not getattr(module, "residual", False))


def _keys(module: nnx.Module) -> dict[str, str]:
    """PyTorch's name for each of ours. A network with no rules keeps its paths."""
    rules = encoder_spec(module.name).key_names if isinstance(module, Encoder) else _NAMES.get(type(module), ())

    def key(name: str) -> str:
        for pattern, replacement in (*rules, *_LEAVES):
            name = re.sub(pattern, replacement, name)
        return name

    return {name: key(name) for name in variables(module)}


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
    state, values = {}, tensors(module)
    for name, key in _keys(module).items():
        state[key] = _their_layout(name, key, values[name])
        if key.endswith("running_var"):
            state[key.replace("running_var", "num_batches_tracked")] = np.zeros((), np.int64)
    return state


def load_state_dict(module: nnx.Module, state: Tensors, source: object, *, ignore: tuple[str, ...] = ()) -> Tensors:
    """Loads strictly, but for keys that start with one of `ignore`. Returns the entries that have no place here."""

    def used(key: str) -> bool:
        return not key.startswith(ignore) and not key.endswith("num_batches_tracked")

    expected = {key: value.shape for key, value in to_state_dict(module).items() if used(key)}
    check_fit(expected, {key: value for key, value in state.items() if used(key)}, source)
    assign(module, {name: _our_layout(name, key, state[key]) for name, key in _keys(module).items()}, source)
    return {key: value for key, value in state.items() if not used(key)}
