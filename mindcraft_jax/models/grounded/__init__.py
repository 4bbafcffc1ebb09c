"""A small model that keeps a state for each material, with the same weights for all of them."""
