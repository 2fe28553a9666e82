"""Files to `Frame`s and masks, and back."""
