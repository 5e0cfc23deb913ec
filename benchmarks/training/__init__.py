"""Whole training steps, with and without skatter."""
