"""From cells to values: by guessing (`typed`), or as a model's schema says (`conformed`)."""
