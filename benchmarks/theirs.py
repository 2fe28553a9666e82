"""The authors' side of each benchmark: their modules, losses and transforms, imported from clones, in our harness.

released  as they stand
tuned     with our allocator settings, channels-last and the fused Adam; on a GPU also bfloat16 autocast, cuDNN's
          autotuning and pinned memory
compiled  tuned, and under `torch.compile`, with the weights frozen for inference
graphs    compiled, with CUDA graphs
"""

import sys
import warnings
from argparse import Namespace
from collections.abc import Callable
from unittest import mock

import numpy as np
import torch
import torch._inductor.config
import torchvision
from PIL import Image
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode
from workers import MATRIX_SIDE, Case, Run

from scdjax import runtime

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
mode = Namespace()


def set_up(side: str) -> None:
    warnings.simplefilter("ignore")
    mode.tuned, mode.compiler = side != "released", {"compiled": "default", "graphs": "reduce-overhead"}.get(side)
    mode.layout = torch.channels_last if mode.tuned else torch.contiguous_format
    torch.backends.cudnn.benchmark = mode.tuned
    torch._inductor.config.freezing = True
    if mode.tuned:
        runtime.keep_freed_memory()


def wait_for(result: object) -> None:
    if GPU:
        torch.cuda.synchronize()


def warm_up_runs() -> int:
    """After the one that compiles. CUDA graphs are recorded in the second and third."""
    return 3 if GPU else 0


def device_peak() -> int | None:
    return torch.cuda.max_memory_allocated() if GPU else None


def operations(run: Run) -> int:
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        run()
    return counter.get_total_flops()


def _forward(model: torch.nn.Module, training: bool) -> Callable:
    for module in model.to(DEVICE).train(training).modules():
        if isinstance(module, torch.nn.Conv2d):
            module.to(memory_format=mode.layout)
    network = torch.compile(model, mode=mode.compiler) if mode.compiler else model

    def forward(*images: torch.Tensor) -> object:
        with torch.set_grad_enabled(training), torch.autocast(DEVICE, torch.bfloat16, enabled=mode.tuned and GPU):
            return network(*(x.to(DEVICE, non_blocking=True) for x in images))

    return forward


def _loaded(batch: torch.Tensor) -> torch.Tensor:
    """As a loader would hand it over."""
    batch = batch.contiguous(memory_format=mode.layout if batch.ndim == 4 else torch.contiguous_format)
    return batch.pin_memory() if mode.tuned and GPU else batch


def _pixels(images: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(images).movedim(-1, -3) / 128 - 1


def matrix_product(case: Case) -> Run:
    x = torch.randn(MATRIX_SIDE, MATRIX_SIDE, device=DEVICE, dtype=torch.bfloat16 if GPU else torch.float32)
    return lambda: x @ x


def _drtanet(case: Case) -> tuple[torch.nn.Module, torch.Tensor]:
    sys.path.insert(0, str(case.reference / "DR-TANet"))
    import TANet as authors

    pretrained, pairs = authors.get_encoder, case.pairs()
    with mock.patch.object(authors, "get_encoder", lambda name, **_: pretrained(name, pretrained=False)):
        model = authors.TANet(case.encoder, 1, 1, 0, 4, True, True)
    return model, _loaded(_pixels(np.concatenate([pairs["before"], pairs["after"]], -1)))


def drtanet_training(case: Case) -> Run:
    model, pixels = _drtanet(case)
    forward, labels = _forward(model, True), _loaded(torch.from_numpy(case.pairs()["mask"]).long())
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=mode.tuned)

    def run() -> None:
        torch.compiler.cudagraph_mark_step_begin()
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(forward(pixels).float(), labels.to(DEVICE, non_blocking=True)).backward()
        optimizer.step()

    return run


def drtanet_inference(case: Case) -> Run:
    model, pixels = _drtanet(case)
    forward = _forward(model, False)
    return lambda: forward(pixels).softmax(1)[:, 1].cpu()


def _dsp(case: Case) -> Callable[..., None]:
    """A step of the paper's network and losses, on two views of each time."""
    sys.path.insert(0, str(case.reference / "DSP" / "DSP"))
    # Their modules import these at the top. The step uses none, and `config.option` would parse our command line.
    for unused in ("util.utils", "config.option", "skimage.exposure", "albumentations.pytorch.transforms"):
        sys.modules[unused] = mock.MagicMock()
    sys.modules["skimage"] = sys.modules["albumentations"] = mock.MagicMock()
    from criterion.ntxent import BarlowTwinsLoss_CD
    from criterion.sim_preserving_kd import JSD, similarity_preserving_loss_cd
    from models.simclr import SimCLR
    from optimizers.lars import LARC

    options = Namespace(backbone="resnet50", encoder="resnet", output_stride=16, hidden_layer=512, n_proj=256)
    vars(options).update(pre_train=False, m_backbone=False, m_update=0, dense_cl=False, device=DEVICE)
    model = SimCLR(options)
    forward, optimizer = _forward(model, True), LARC(torch.optim.SGD(model.parameters(), 3e-4))
    twins, divergence = BarlowTwinsLoss_CD(options), JSD(options)

    def step(*views: torch.Tensor) -> None:
        torch.compiler.cudagraph_mark_step_begin()
        optimizer.zero_grad()
        (f0, g0, y0, z0), (f1, g1, y1, z1) = ([x.float() for x in forward(*time)] for time in (views[:2], views[2:]))
        differences = (y0 - y1).abs(), (z0 - z1).abs()
        loss = twins(*differences, *differences) + 100 * (divergence(y0, z0) + divergence(y1, z1))
        loss += 3000 * similarity_preserving_loss_cd(f0, f1, g0, g1)
        loss.backward()
        optimizer.step()

    return step


def dsp_step(case: Case) -> Run:
    step, pairs = _dsp(case), case.pairs()
    views = [_loaded(_pixels(view)) for time in ("before", "after") for view in (pairs[time], pairs[time] // 2)]
    return lambda: step(*views)


def dsp_first_epoch(case: Case) -> Run:
    """Like their loader, it decodes and augments in the training process."""
    step = _dsp(case)
    from transforms import simclr_transform

    with mock.patch.object(simclr_transform, "copy_paste"):  # unused, and reads a file of theirs
        transform = simclr_transform.SimCLRTransform(case.size)

    def views(name: str) -> list[torch.Tensor]:
        pair = [Image.open(case.photos / time / name) for time in ("t0", "t1")]
        return [
            _pixels(np.array(view)) for time in zip(transform(*pair), transform(*pair), strict=True) for view in time
        ]

    names = [path.name for path in (case.photos / "t0").iterdir()]
    loader = torch.utils.data.DataLoader(
        names,
        case.batch,
        shuffle=True,
        collate_fn=lambda some: torch.utils.data.default_collate(list(map(views, some))),
    )
    return lambda: [step(*map(_loaded, batch)) for batch in loader]


dsp_later_epoch = dsp_first_epoch  # they keep nothing


def dinov2_forward(case: Case) -> Run:
    """The `transformers` implementation."""
    from transformers import Dinov2Config, Dinov2Model

    model = Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518))
    forward, pixels = _forward(model, False), _loaded(_pixels(case.pairs()["before"]))
    return lambda: forward(pixels).last_hidden_state.cpu()


def dgcnet_forward(case: Case) -> Run:
    sys.path.insert(0, str(case.reference / "DGC-Net"))
    from model.net import DGCNet

    with mock.patch.object(torchvision.models, "vgg16", return_value=torchvision.models.vgg16()):
        forward = _forward(DGCNet(mask=True), False)
    pixels = [_loaded(_pixels(case.pairs()[time])) for time in ("before", "after")]

    def run() -> object:
        grids, matchability = forward(*pixels)
        return grids[-1].cpu(), matchability.cpu()

    return run
