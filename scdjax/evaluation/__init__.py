"""Counts, scores and protocols."""
