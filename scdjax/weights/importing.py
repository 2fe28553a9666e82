"""Recognising a PyTorch state dict by its keys."""

import math
from typing import Any

from etils import epath

from scdjax.errors import UserError, listing
from scdjax.images.sizing import Sizing
from scdjax.models.encoder import ENCODERS, build_encoder, encoder_spec
from scdjax.models.registry import build
from scdjax.weights import model_file
from scdjax.weights.foreign import read_state_dict
from scdjax.weights.model import Model
from scdjax.weights.pytorch import load_state_dict, to_state_dict
from scdjax.weights.state import Tensors

# Parts of the originals that we have no use for: classifiers, and heads that only their training needs.
_UNUSED = {
    "pspnet": ("auxiliary_head.",),
    "projected_encoder": ("dense_neck.", "fm.", "gm.", "dense_m."),
}


def _resnet_name(state: Tensors, prefix: str) -> str:
    if any(key.startswith(f"{prefix}layer") and ".conv3." in key for key in state):
        return "resnet50"
    return "resnet34" if any(key.startswith(f"{prefix}layer3.2.") for key in state) else "resnet18"


def _encoder_name(state: Tensors) -> str | None:
    """The registered encoder that has the most names and shapes in common with the state dict, if that is most."""

    def likeness(name: str) -> float:
        unused = encoder_spec(name).unused_keys
        ours, theirs = (
            {
                (key, value.shape)
                for key, value in each.items()
                if not (key.startswith(unused) or key.endswith("tracked"))
            }
            for each in (to_state_dict(build_encoder(name)), state)
        )
        return len(ours & theirs) / max(len(ours | theirs), 1)

    share, name = max((likeness(name), name) for name in ENCODERS)
    return name if share > 0.5 else None


def _architecture(state: Tensors, source: object) -> dict[str, Any]:
    def has(prefix: str) -> bool:
        return any(key.startswith(prefix) for key in state)

    if has("attention_module."):
        scopes = {value.shape[3] for key, value in state.items() if key.endswith("rel_h") and value.ndim == 5}
        scope = scopes.pop() if len(scopes) == 1 else 0
        return {
            "network": "tanet",
            "encoder": _resnet_name(state, "encoder1."),
            "scope": scope,
            "refinement": scope <= 1,
        }
    if has("f.layer"):
        return {"network": "projected_encoder", "encoder": _resnet_name(state, "f."), "output_stride": 16}
    if (top := state.get("reg_4.conv0.0.weight")) is not None:
        size = 16 * math.isqrt(top.shape[1] - 2)
        return {
            "network": "warp_net",
            "size": size,
            "width": len(top) / 128,
            "residual": False,
            "matchability": has("matchability"),
        }
    if has("decode_head.psp_modules.") and (classifier := state.get("decode_head.conv_seg.weight")) is not None:
        return {
            "network": "pspnet",
            "encoder": _resnet_name(state, "backbone."),
            "classes": len(classifier),
            "width": classifier.shape[1],
        }
    if encoder := _encoder_name(state):
        return {"network": "encoder", "encoder": encoder}
    raise UserError(
        f"{source} is no checkpoint that scdjax knows; docs/export.md lists those. Its keys:{listing(state, 5)}"
    )


def import_checkpoint(path: epath.Path, encoder: str | None = None, **options: object) -> Model:
    """`encoder` names the one that the file is known to hold, if it is.

    `options` settle what a state dict does not say: DR-TANet's `refinement` and DSP's `output_stride`.
    """
    state = read_state_dict(path)
    architecture: dict[str, Any] = {"network": "encoder", "encoder": encoder} if encoder else _architecture(state, path)
    if stray := options.keys() - architecture.keys():
        raise UserError(f"{path} holds a {architecture['network']}, which has no setting {', '.join(stray)}.")
    architecture |= options
    network = build(architecture)
    kind = architecture["network"]
    ignore = encoder_spec(architecture["encoder"]).unused_keys if kind == "encoder" else _UNUSED.get(kind, ())
    unused = load_state_dict(network, state, path, ignore=ignore)
    return Model(network, architecture, Sizing("auto", 256), unused_weights=unused)


def open_model(path: epath.Path, encoder: str | None = None) -> Model:
    """One of our model files, or a checkpoint that `import_checkpoint` knows."""
    if path.suffix == ".safetensors" and model_file.read_header(path):
        return model_file.load(path)
    return import_checkpoint(path, encoder)
