"""Importing this module registers the package's own tasks."""

from scdjax.tasks import fewshot, finetune, pretrain, sacd, segment, warp

__all__ = ["fewshot", "finetune", "pretrain", "sacd", "segment", "warp"]
