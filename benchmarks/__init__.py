"""Races skatter against other libraries, and measures its memory."""
