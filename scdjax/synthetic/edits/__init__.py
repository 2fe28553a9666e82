"""Training pairs made by editing photos: changes with exact masks, under other light, weather and viewpoints."""

from scdjax.synthetic.edits.pair import EditedPair, edited_pair, render_pair
from scdjax.synthetic.edits.recipe import Recipe, draw_recipe

__all__ = ["EditedPair", "Recipe", "draw_recipe", "edited_pair", "render_pair"]
