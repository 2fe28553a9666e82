"""The sweeps of the papers' tables."""
