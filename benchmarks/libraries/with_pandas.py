"""pandas' hash table, which finds distinct values in first-seen order, as skatter is asked to."""

import pandas as pd

from benchmarks.harness import Library, Spellings
from benchmarks.problems import Unique


def unique(p: Unique) -> Spellings:
    yield "factorize", lambda: pd.factorize(p.data)[::-1]


LIBRARY = Library("pandas", pd.__version__, None, {Unique: unique})
