"""Planning, running and tabulating sweeps."""
