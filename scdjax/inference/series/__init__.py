"""Many photos of one place: their order, which can be used, and the events in them."""
