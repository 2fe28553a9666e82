"""Layouts, splits, checks, the grain pipeline and augmentation on the device."""
