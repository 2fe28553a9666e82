"""The `scdjax` command. Nothing here imports JAX, so that `--help` answers at once."""

import argparse
import errno
import gc
import importlib
import logging
import os
import sys
from pathlib import Path

from scdjax import clusters, runtime
from scdjax.config import PRECISIONS, parse_bands
from scdjax.errors import UserError
from scdjax.plugins import load_plugin

_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # Python's own is 700


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scdjax", description="Marks what changed between two photos of one place.")
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="MODULE",
        help="import this module first, for the networks, encoders, tasks, layouts and configs that it registers",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    def detector_options(sub: argparse.ArgumentParser) -> None:
        sub.add_argument("--no-align", dest="align", action="store_false", help="compare the photos as they lie")
        sub.add_argument("--aligner", metavar="RUN", help="a `warp` run, whose flow replaces the dense alignment")
        sub.add_argument("--scale", type=float, help="resize by this factor for the network (the model chooses)")
        sub.add_argument("--threshold", type=float, help="the probability above which a pixel is change (the model's)")
        sub.add_argument(
            "--ignore",
            type=Path,
            metavar="MASK",
            help="what to leave out, in the first photo's frame: white in a mask, the shapes of a LabelMe or COCO "
            "file, or a folder of these by the pairs' names",
        )
        sub.add_argument("--min-area", type=int, default=0, metavar="PIXELS", help="drop smaller regions of change")
        sub.add_argument("--precision", choices=PRECISIONS, default="auto", help="auto is bfloat16 on accelerators")
        sub.add_argument("--batch-size", type=int, help="tiles in one call of the network")

    def bands_option(sub: argparse.ArgumentParser) -> None:
        sub.add_argument("--bands", nargs="+", metavar="N", help="of a raster: three, such as 4,3,2, or one; from 1")

    def reading_options(sub: argparse.ArgumentParser) -> None:
        bands_option(sub)
        sub.add_argument(
            "--mask", choices=("auto", "white", "black"), default="auto", help="the colour that marks change"
        )

    model_help = "a run folder or a model file; without one, the detector that needs no training"
    sub = command("detect", "Mark the changes between two images, two folders, or one image and a folder.")
    sub.add_argument("before", type=Path)
    sub.add_argument("after", type=Path)
    sub.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    sub.add_argument("--model", help=model_help)
    sub.add_argument(
        "--labels",
        type=Path,
        help="a true mask, a LabelMe or COCO file, or a folder of them: the report shows the errors",
    )
    reading_options(sub)
    detector_options(sub)

    sub = command("series", "Find what appeared and vanished in many photos of one place, and when.")
    sub.add_argument("folder", type=Path, help="its photos are ordered by their EXIF times, or else by their names")
    sub.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    sub.add_argument("--model", help=model_help)
    sub.add_argument(
        "--against", choices=("first", "previous"), default="first", help="what each photo is compared with (first)"
    )
    sub.add_argument(
        "--persist", type=int, default=1, metavar="N", help="keep what stays in one place for N photos (1)"
    )
    bands_option(sub)
    detector_options(sub)

    sub = command("train", "Train, or resume the run in the folder. Set any key with --config.KEY=VALUE.")
    sub.add_argument("--config", required=True, help="a config file, or the name of a shipped one")
    sub.add_argument("--workdir", required=True, metavar="RUN")
    hosts = sub.add_argument_group(
        "several hosts", "Run the same command on each. Without these flags, no other host is looked for."
    )
    hosts.add_argument("--distributed", action="store_true", help="find the other hosts from Slurm or the TPU pod")
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="the address of process 0")
    hosts.add_argument("--num-processes", type=int)
    hosts.add_argument("--process-id", type=int)

    sub = command("sweep", "Run a config file's sweep, or go on with it. --config.KEY=VALUE applies to every run.")
    sub.add_argument("--config", required=True, help="a config file with get_sweep(), or the name of a shipped one")
    sub.add_argument("--workdir", required=True, metavar="DIR")
    sub.add_argument("--dry-run", action="store_true", help="list the runs and stop")
    sub.add_argument("--small", action="store_true", help="a check: two steps of tiny networks, on one seed and fold")
    sub.add_argument("--trial", type=int, metavar="INDEX", help="run this trial alone, as in a Slurm array")
    sub.add_argument("--gpus", metavar="0,1", help="run trials on each of these (all that are visible)")
    sub.add_argument("--jobs", type=int, default=1, metavar="N", help="trials at once on each GPU, or on the CPU (1)")

    sub = command("evaluate", "Score a detector on labelled pairs.")
    sub.add_argument("model", nargs="?", help=model_help)
    sub.add_argument("--data", required=True, metavar="PATH")
    sub.add_argument("--split", choices=("train", "val", "test", "all"), help="test, or all where nothing was held out")
    sub.add_argument("--fold", type=int, choices=range(5), help="the one that the model's training held out")
    sub.add_argument("--limit", type=int, default=0, metavar="N", help="score only N pairs, spread over the split")
    sub.add_argument("--corruptions", action="store_true", help="also under 15 corruptions at 5 severities")
    sub.add_argument("--viewpoint", action="store_true", help="also with the camera turned by up to 30 degrees")
    sub.add_argument("--json", action="store_true", help="print one JSON object")
    sub.add_argument("-o", "--output", type=Path, metavar="DIR", help="write a report page and a CSV there")
    reading_options(sub)
    detector_options(sub)

    sub = command("export", "Write a model for PyTorch or ONNX.")
    sub.add_argument("model", nargs="?", help=model_help)
    sub.add_argument("-o", "--output", required=True, metavar="FILE", help=".pt2, .onnx, .pth or .safetensors")
    sub.add_argument("--part", choices=("all", "encoder"), default="all")
    sub.add_argument(
        "--size", type=int, nargs=2, metavar=("HEIGHT", "WIDTH"), help="of the images that a .pt2 or .onnx takes"
    )

    sub = command("import", "Make a model of a PyTorch checkpoint.")
    sub.add_argument("file")
    sub.add_argument("-o", "--output", required=True, metavar="MODEL", help="a .safetensors file, or a folder for one")
    sub.add_argument("--refinement", action=argparse.BooleanOptionalAction, help="whether a TANet was trained with it")
    sub.add_argument("--output-stride", type=int, choices=(16, 32), help="of a DSP encoder (16)")

    sub = command("prepare", "Pack a data set as a TFDS dataset in ArrayRecord files.")
    sub.add_argument("path", type=Path)
    sub.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    sub.add_argument(
        "--fold", type=int, choices=range(5), default=0, help="for the pre-cut PCD, a folder for each fold"
    )
    reading_options(sub)

    sub = command("views", "Make a new set of pairs: perspective views of panoramas, or pairs with a turned camera.")
    sub.add_argument("path")
    sub.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    kind = sub.add_mutually_exclusive_group(required=True)
    kind.add_argument("--headings", type=int, metavar="N", help="cut N views from each 360-degree panorama")
    kind.add_argument(
        "--yaw", type=float, nargs=2, metavar=("LOW", "HIGH"), help="turn the second photo by so many degrees"
    )
    sub.add_argument("--fov", type=float, default=90.0, help="the horizontal field of view, in degrees")
    sub.add_argument("--seed", type=int, default=0)
    reading_options(sub)

    sub = command("demo", "Pretrain, fine-tune and evaluate on generated scenes, with no download.")
    sub.add_argument("--workdir", default="runs/demo", metavar="DIR")
    sub.add_argument("--steps", type=int, help="of each stage, for a longer or a shorter demo")

    sub = command("check", "Compare this machine's accelerator with its CPU, on every task and detector.")
    sub.add_argument("--only", nargs="+", default=[], metavar="RUN", help="these runs alone, such as: dsp detect-sacd")
    sub.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def _split_overrides(argv: list[str]) -> tuple[list[str], dict[str, str]]:
    """Takes out `--config.KEY=VALUE` and `--config.KEY VALUE`."""
    rest, overrides = [], {}
    words = iter(argv)
    for word in words:
        if word.startswith("--config."):
            key, equals, value = word.removeprefix("--config.").partition("=")
            overrides[key] = value if equals else next(words, "")
        else:
            rest.append(word)
    return rest, overrides


def _load_plugins(modules: list[str]) -> None:
    """A module may be installed, lie in the working directory, or be given as the path of its file."""
    for module in modules:
        folder, name = (Path(module).parent, Path(module).stem) if module.endswith(".py") else (Path(), module)
        sys.path.insert(0 if module.endswith(".py") else len(sys.path), str(folder.resolve()))
        load_plugin(name)


def _choose_hosts(args: argparse.Namespace) -> None:
    by_hand = [getattr(args, name, None) for name in ("coordinator", "num_processes", "process_id")]
    if getattr(args, "distributed", False) or any(value is not None for value in by_hand):
        clusters.join_hosts(args.distributed, *by_hand)
    else:
        clusters.keep_to_this_host()


def main(argv: list[str] | None = None) -> int:
    words, overrides = _split_overrides(sys.argv[1:] if argv is None else argv)
    parser = _parser()
    args = parser.parse_args(words, argparse.Namespace(overrides=overrides))
    if overrides and "config" not in args:
        parser.error(f"{args.command} takes no --config.KEY")
    log = logging.getLogger("scdjax")
    try:
        runtime.configure_process()
        _choose_hosts(args)
        _load_plugins(args.plugin)
        if "bands" in args:
            args.bands = parse_bands(",".join(args.bands or ()), "--bands")
        with runtime.root_logger_kept():
            return getattr(importlib.import_module("scdjax.cli.commands"), f"run_{args.command}")(args) or 0
    except UserError as error:
        log.error("scdjax: %s", error)
    except OSError as error:
        mend = " Free some space and run the same command again." if error.errno == errno.ENOSPC else ""
        log.error("scdjax: %s.%s", error, mend)
    except KeyboardInterrupt:
        return 130
    return 1


def _is_not_a_failed_save(record: logging.LogRecord) -> bool:
    """Orbax logs a failed save from each of its threads, with a traceback; the user gets it once, as a message."""
    from_orbax = record.levelno >= logging.ERROR and f"{os.sep}orbax{os.sep}" in record.pathname
    return not (from_orbax and (record.exc_info or "sav" in record.getMessage().lower()))


def program() -> int:
    """`main`, for a process that is the command and nothing else."""
    logging.getLogger("absl").addFilter(_is_not_a_failed_save)
    # Each write that was under way then complains of the closed event loop.
    sys.unraisablehook = lambda lost: None if "loop is closed" in str(lost.exc_value) else sys.__unraisablehook__(lost)
    # Importing JAX makes a million objects that all stay. Searching them for garbage, then and at exit, takes a second.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = main()
    gc.freeze()
    return status
