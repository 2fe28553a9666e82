"""Losses as pure functions of arrays, one file a method."""
