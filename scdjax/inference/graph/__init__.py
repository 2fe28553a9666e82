"""A detector outside JAX: its jaxpr is translated once, into nodes that both ONNX and PyTorch have."""
