"""The Python package, around one way to link its extension."""

load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_python//python:defs.bzl", "py_library")

def skatter_package(name, root, library, exports = "native/exports.lds", **kwargs):
    """Makes the package <root>skatter.

    Args:
      name: the py_library's name.
      root: a folder that ends in a slash, or "" to use the sources where they are.
      library: what provides the kernels and the table.
      exports: the extension's version script.
      **kwargs: for every target.
    """
    sources = native.glob(["skatter/**/*.py"])
    types = ["skatter/_native.pyi", "skatter/py.typed"]
    if root:
        native.genrule(
            name = name + "_sources",
            srcs = sources + types,
            outs = [root + file for file in sources + types],
            cmd = "set -- $(OUTS); for file in $(SRCS); do cp $$file $$1; shift; done",
            **kwargs
        )
    cc_binary(
        name = root + "skatter/_native.so",
        additional_linker_inputs = [exports],
        features = ["portable"],
        linkopts = ["-Wl,--version-script=$(location {})".format(exports)],
        linkshared = True,
        deps = [":native", library],
        **kwargs
    )
    py_library(
        name = name,
        srcs = [root + file for file in sources],
        data = [root + file for file in types + ["skatter/_native.so"]],
        imports = [root + "."],
        **kwargs
    )
