"""Each library's spellings of the problems. A new peer is one module, listed in race.py."""
