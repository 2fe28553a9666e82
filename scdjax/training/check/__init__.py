"""`scdjax check`: this machine's accelerator against its CPU."""
