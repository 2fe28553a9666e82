"""The one loop, its sharded step, checkpoints, logs, sweeps and the demo."""
