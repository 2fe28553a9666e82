"""The DSP paper's pipeline in small: pretraining, fine-tuning and evaluation on generated scenes."""

import logging
from pathlib import Path

from scdjax import config
from scdjax.files import PathLike
from scdjax.inference.detector import Detector
from scdjax.reports.scores import evaluate_with_report
from scdjax.training.loop import train

log = logging.getLogger(__name__)
_SMALL = {
    "model.encoder": "resnet18",
    "data.size": 64,
    "data.scenes": 800,
    "data.rotate": False,
    "alignment.encoder": "own",
    "log_every": 5,
}


def demo(workdir: PathLike, steps: int | None = None) -> dict[str, object]:
    """Returns the test scores. Each stage is an ordinary run in a subfolder, and resumes like one."""
    folder = Path(workdir)
    log.info("1/3 DSP pretraining, without labels. Each stage first compiles for some seconds.")
    train(config.load("dsp", _SMALL | {"steps": steps or 20, "batch_size": 8}), folder / "pretrain")
    log.info("2/3 Fine-tuning DR-TANet from that encoder.")
    settings = {"init": folder / "pretrain", "steps": steps or 200, "loss.dice": 1, "optimizer.warmup": 0.05}
    model = train(config.load("finetune", _SMALL | settings), folder / "finetune")
    log.info("3/3 Evaluating on scenes that neither stage saw.")
    return evaluate_with_report(Detector(model, align=False, name=str(folder / "finetune")), "generated", folder)
