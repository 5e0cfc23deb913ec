"""A pytest plugin that gives a test each library, real if it has a GPU, and else emulated."""

from collections.abc import Callable

import cuda_libraries
import pytest
from cuda_libraries import Library
from cuda_support import ALL, STAND_INS


@pytest.fixture(params=[*STAND_INS, "real"])
def load(request: pytest.FixtureRequest) -> Callable[[str], Library]:
    return lambda name: cuda_libraries.load(name, emulated=request.param == "emulated")


@pytest.fixture(params=ALL)
def lib(request: pytest.FixtureRequest, load: Callable[[str], Library]) -> Library:
    return load(request.param)
