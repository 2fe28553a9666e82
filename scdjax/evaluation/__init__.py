"""Counts, scores, protocols and reports."""
