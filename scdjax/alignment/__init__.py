"""From two frames to a `Warp`."""
