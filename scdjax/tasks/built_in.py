"""Importing this module registers the package's own tasks."""

from scdjax.tasks import fewshot, finetune, general, pretrain, sacd, segment, warp

__all__ = ["fewshot", "finetune", "general", "pretrain", "sacd", "segment", "warp"]
