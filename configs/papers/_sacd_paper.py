"""What the sweeps of the SACD-Net paper share: rows with the paper's loss, and then our departures from it.

PSPNet is trained on generated scenes, and suits only those. For photos, add
`--config.model.segmenter=pspnet_r50-d8_cityscapes.pth`.
"""

from scdjax.sweep import INHERITED, Stage, Trials

_WARP = {"init": Stage("warp", inherit=(*INHERITED, "data.scenes"))}
WHOLE = _WARP | {"model.segmenter": Stage("segment", {"data.path": "generated-moving"}, inherit=["data.fold"])}

# Ours stand where the paper has supervised networks that we do not implement.
METHODS: Trials = [
    {"name": "DR-TANet, supervised (published: CSCDNet)", "config": "finetune"},
    {"name": "fewshot, supervised (published: PWC-Net + FC-Siam-diff)", "config": "fewshot"},
    {"name": "DGC-Net + consistency loss", **_WARP, "model.naive": True},
    {"name": "SACD-Net without the semantic loss", **_WARP, "loss.gamma": 0},
    {"name": "SACD-Net", **WHOLE},
]

PAPER_LOSS = {"loss.calibrate": False, "loss.smoothness": 0.0}
DEPARTURES: Trials = [
    {"name": "ours: SACD-Net + calibration", **WHOLE, "loss.calibrate": True},
    {"name": "ours: SACD-Net + smoothness", **WHOLE, "loss.smoothness": 1.0},
    {"name": "ours: SACD-Net + both", **WHOLE, "loss.calibrate": True, "loss.smoothness": 1.0},
]
