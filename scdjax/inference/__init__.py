"""A model as a detector of change in photos of any size."""
