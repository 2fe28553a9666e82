"""A frozen encoder's cached features, their distances and the calibration of those."""
