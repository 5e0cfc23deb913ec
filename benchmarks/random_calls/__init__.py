"""Random calls, made as users make them, which show where skatter is slow."""
