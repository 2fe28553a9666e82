"""One file per kind of run: which model, which examples, which loss, which optimizer."""
