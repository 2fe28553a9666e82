"""Configs: the keys that all share, loading by name or path, overrides and checks."""

import ast
import copy
import difflib
import math
import numbers
import os
import runpy
from collections.abc import Callable, Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from scdjax.errors import UserError
from scdjax.plugins import Registry

PRECISIONS = ("auto", "float32", "bfloat16")
AUTOMATIC = -1
"""As `eval_every`: about ten times in a run. As `data.size`: by the size of the labelled changes."""
USUAL_SIZE = 576
"""An automatic `data.size`, unless the labels ask for more: the default detector's."""
FOLD_RULE = 2
"""How new runs deal names into folds: see `data.folds`. Format version 1 had rule 1."""
SINCE_VERSION_1 = (
    "eval_every",
    "evaluators",
    "patience",
    "alignment.encoder",
    "alignment.dense",
    "data.val_fold",
    "data.fold_rule",
    "data.bands",
)
"""Keys that configs have gained. At their defaults they play no part in the name of a sweep's run."""
CONFIGS: Registry[Callable[[], ConfigDict]] = Registry("config")

_CHOICES = {
    "parallel": ("jit", "pmap"),
    "precision": PRECISIONS,
    "data.fold_rule": (1, 2),
    "evaluate.split": ("auto", "train", "val", "test", "all"),
    "data.mask": ("auto", "white", "black"),
    "data.split": ("train", "val", "all"),
    "data.view": ("auto", "resize", "patches", "crop", "area"),
    "optimizer.name": ("adam", "adamw", "lars"),
    "optimizer.schedule": ("cosine", "linear", "constant"),
}
_NOT_NEGATIVE = (
    *(f"loss.{key}" for key in ("dice", "margin", "self_training", "alpha", "beta", "gamma", "redundancy")),
    *(f"loss.{key}" for key in ("smoothness", "levels", "change_weight")),
    *(f"optimizer.{key}" for key in ("weight_decay", "trust", "ample_cells")),
    *(f"optimizer.{part}_rate" for part in ("pretrained", "warp", "fresh_warp", "segmenter")),
    *("data.unlabelled", "data.disk_cache_gb"),
)
_RANGES: dict[str, tuple[float, float]] = {
    "batch_size": (1, 2**20),
    "epochs": (0, 2**31),
    "steps": (0, 2**31),
    "seed": (0, 2**31 - 1),
    "log_every": (1, 2**31),
    "checkpoint_every": (1, 2**31),
    "eval_every": (AUTOMATIC, 2**31),
    "patience": (0, 2**31),
    "evaluate.limit": (0, 2**31),
    "data.fold": (0, 4),
    "data.val_fold": (-1, 4),
    "data.size": (32, 4096),
    "data.label_fraction": (1e-9, 1),
    "data.scenes": (5, 10**6),
    "data.cache_gb": (0, math.inf),
    "data.crop": (32, 4096),
    "data.detection_size": (32, 4096),
    "model.width": (0.01, 4096),
    "augment.dropout": (0, 0.95),
    "optimizer.learning_rate": (0, math.inf),
    "augment.true_flow": (0, 1),
    "augment.strength": (0, 1),
    "augment.layers": (0, 8),
    "model.radius": (1, 8),
    "pretraining.steps": (0, 2**31),
    **dict.fromkeys(_NOT_NEGATIVE, (0, math.inf)),
    "optimizer.warmup": (0, 0.9),
}


def defaults(task: str) -> ConfigDict:
    """The keys of every config, to which a method adds its own. docs/configs.md explains each.

    Args:
        task: The name of the kind of run.

    Example:
        >>> scdjax.config.defaults("finetune").optimizer.name
        'adam'
    """
    return ConfigDict(
        {
            "task": task,
            "init": "random",
            "seed": 0,
            "batch_size": 8,
            "epochs": 1,
            "steps": 0,
            "parallel": "jit",
            "precision": "auto",
            "remat": False,
            "log_every": 10,
            "checkpoint_every": 500,
            "eval_every": AUTOMATIC,
            "evaluators": "auto",
            "patience": 0,
            "alignment": {"encoder": "resnet18", "dense": True},
            "data": {
                "path": "generated",
                "fold": 0,
                "val_fold": -1,
                "fold_rule": FOLD_RULE,
                "split": "train",
                "size": 256,
                "view": "auto",
                "rotate": False,
                "label_fraction": 1.0,
                "partly_labelled": False,
                "mask": "auto",
                "bands": "",
                "scenes": 200,
                "cache_gb": 4.0,
            },
            "model": {"encoder": "resnet50"},
            "optimizer": {
                "name": "adam",
                "learning_rate": 1e-3,
                "weight_decay": 0.0,
                "schedule": "cosine",
                "warmup": 0.0,
            },
        }
    )


def register_config[Given](name: str) -> Callable[[Given], Given]:
    """Decorates a function that returns a config, so that `--config` and `load` can name it.

    Args:
        name: The value of `--config`.

    Example:
        >>> @scdjax.register_config("quick_fewshot")
        ... def quick_fewshot():
        ...     return scdjax.config.load("fewshot", {"epochs": 10})
    """
    return CONFIGS.register(name)


def suggestion(word: str, known: Iterable[str]) -> str:
    names = list(known)
    in_sections = sorted((name for name in names if name.endswith(f".{word}")), key=len)
    nearest = in_sections or difflib.get_close_matches(word, names, 1, 0)
    return f"Did you mean {nearest[0]}?"


def read_file(name: str | os.PathLike[str]) -> dict[str, Any]:
    """The globals of a config file, given by its path or by its name."""
    path = Path(name).expanduser()
    if not path.is_file():
        folder = Path(str(resources.files("scdjax.configs")))
        shipped = {file.stem: file for file in sorted(folder.rglob("[!_]*.py"))}
        short = str(name).removeprefix("configs/").removeprefix("papers/").removesuffix(".py")
        if short not in shipped and short in CONFIGS:
            return {"get_config": CONFIGS[short]}
        if short not in shipped:
            raise UserError(f"{name} is neither a file nor the name of a config ({', '.join([*shipped, *CONFIGS])}).")
        path = shipped[short]
    try:
        return runpy.run_path(str(path))
    except Exception as error:
        raise UserError(f"The config {path} does not run: {error!r}") from error


def load(name: str | os.PathLike[str] | ConfigDict, overrides: Mapping[str, object] | None = None) -> ConfigDict:
    """A checked and locked config.

    Args:
        name: The name of a shipped or registered config, the path of a file with `get_config()`, or a config.
        overrides: Values by dotted key. Text is read as the type that the key has.

    Example:
        >>> scdjax.config.load("fewshot", {"data.path": "photos", "steps": "300"}).steps
        300
    """
    if isinstance(name, ConfigDict):
        return override(_completed(name), overrides or {})
    if not isinstance(name, str | os.PathLike):
        raise UserError(f"The config is a {type(name).__name__}. Give a name, a file's path or a ConfigDict.")
    module = read_file(name)
    if "get_config" not in module:
        raise UserError(f"The config {name} must define get_config().")
    try:
        config = module["get_config"]()
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"get_config() of {name} failed: {type(error).__name__}: {error}") from error
    if not isinstance(config, ConfigDict):
        raise UserError(f"get_config() of {name} must return a ConfigDict, such as scdjax.config.load gives.")
    return override(_completed(config), overrides or {})


def _completed(config: ConfigDict) -> ConfigDict:
    """With the default of each shared key that it lacks. The section `model` is the method's own."""
    if "task" not in config:
        raise UserError("The config has no key `task`. Start it from scdjax.config.defaults or scdjax.config.load.")
    config = copy.deepcopy(config).unlock()
    for key, value in defaults(config.task).items():
        if key not in config:
            config[key] = value
        elif isinstance(value, ConfigDict) and key != "model":
            config[key].update({name: each for name, each in value.items() if name not in config[key]})
    return config


def flatten(config: ConfigDict | Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in config.items():
        nested = isinstance(value, ConfigDict | Mapping)
        flat.update(flatten(value, f"{prefix}{key}.") if nested else {prefix + key: value})
    return flat


def _convert(key: str, value: object, current: Any) -> Any:
    """Reads a value, which the command line gives as text, as the type that the key already has."""
    text = str(value)
    try:
        if isinstance(current, bool):
            return {"true": True, "1": True, "false": False, "0": False}[text.lower()]
        if isinstance(current, tuple | list):
            items = [item.strip(" '\"") for item in text.strip("()[] ").split(",") if item.strip()]
            return type(current)(_convert(key, item, current[0] if current else None) for item in items)
        if current is None:
            try:
                return ast.literal_eval(text)
            except (ValueError, SyntaxError):
                return text
        return type(current)(text)
    except (KeyError, ValueError, TypeError):
        raise UserError(
            f"{key} cannot be {value!r}: it takes a {type(current).__name__}, such as {current!r}."
        ) from None


def check_value(name: str, value: Any, like: str | None = None) -> None:
    """`like` is the config key whose rules hold for `name`, if that is a function's argument."""
    key = like or name
    if key in _CHOICES and value not in _CHOICES[key]:
        raise UserError(f"{name} is {value!r}. Choose one of: {', '.join(map(str, _CHOICES[key]))}.")
    if key in ("data.path", "init", "model.encoder") and not str(value).strip():
        raise UserError(f"{name} is empty. Give it a value, or leave it out.")
    if key == "optimizer.learning_rate" and value == 0:
        raise UserError(f"{name} is 0, so nothing would be learned. It must be above 0.")
    if key == "data.size" and value == AUTOMATIC:
        return
    low, high = _RANGES.get(key, (-math.inf, math.inf))
    for number in value if isinstance(value, tuple | list) else [value]:
        if isinstance(number, float) and not math.isfinite(number) and not (key.endswith("_gb") and number > 0):
            raise UserError(f"{name} is {value}. It must be a finite number.")
        if isinstance(number, numbers.Real) and not low <= float(number) <= high:
            limits = f"be at least {low}" if high == math.inf else f"lie between {low} and {high}"
            raise UserError(f"{name} is {value}. It must {limits}.")


def parse_bands(text: str, name: str) -> tuple[int, ...] | None:
    """Band numbers from text such as `4,3,2`, which is the value of `name`. Empty text is None."""
    words = text.strip("()[]").replace(",", " ").split()
    if len(words) not in (0, 1, 3) or not all(word.isdecimal() and int(word) for word in words):
        raise UserError(f"{name} is {text!r}. Give three band numbers, such as 4,3,2, or one. They count from 1.")
    return tuple(map(int, words)) or None


def override(config: ConfigDict, overrides: Mapping[str, object]) -> ConfigDict:
    """A checked and locked copy with these dotted keys set."""
    config = copy.deepcopy(config)
    known = flatten(config)
    if "epochs" in overrides and "steps" not in overrides:
        config.steps = 0  # or a config's own steps would silently win
    for key, value in overrides.items():
        if key not in known:
            raise UserError(f"This config has no key {key}. {suggestion(key, known)}")
        config.update_from_flattened_dict({key: _convert(key, value, known[key])})
    for key, value in flatten(config).items():
        check_value(key, value)
    return config.lock()
