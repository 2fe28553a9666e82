"""Array functions. Each backend's fast path lives here alone."""
