"""Homographies, splines, camera views and the coarse alignment of a pair."""
