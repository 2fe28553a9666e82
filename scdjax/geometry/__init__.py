"""Cameras, homographies, splines and the `Warp`."""
