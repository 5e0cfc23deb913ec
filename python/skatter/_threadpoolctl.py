"""Lets threadpoolctl list and limit skatter's threads, as it does those of BLAS and OpenMP."""

import os

from skatter import _native


def register() -> None:
    """Does nothing without threadpoolctl 3.2 or later, which skatter does not need."""
    try:
        from threadpoolctl import LibController, register
    except ImportError:
        return

    class Controller(LibController):  # type: ignore[misc]
        user_api = internal_api = "skatter"
        filename_prefixes = ("_native.",)
        check_symbols = ("PyInit__native",)

        def set_additional_attributes(self) -> None:
            # Other packages have an extension of this name too. threadpoolctl drops a controller
            # whose library lacks the symbol.
            if self.filepath != extension:
                self.dynlib = None

        def get_num_threads(self) -> int:
            return _native.get_num_threads()

        def set_num_threads(self, num_threads: int) -> None:
            _native._limit_threads(num_threads)

        def get_version(self) -> str:
            return _native._version()

    extension = os.path.realpath(_native.__file__)
    register(Controller)
