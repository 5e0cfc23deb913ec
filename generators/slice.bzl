"""A slice of the matrix: the calls that a library serves, and the variants that those need."""

load("//runtime/cpu/platform:architectures.bzl", "ARCHITECTURES")
load(":matrix.bzl", "DEVICES", "DTYPES", "INDICES", "ISAS", "VARIANTS")
load(":operations.bzl", "OPERATIONS", "needs_of")

def _chosen(axis, given, known):
    for name in given:
        if name not in known:
            fail("%s has \"%s\", but takes only these: %s." % (axis, name, ", ".join(sorted(known))))
    return [name for name in known if name in given or not given]

def _calls(ops, dtypes):
    selects = {}
    for operation, entry in OPERATIONS.items():
        for name in [operation] + entry.names:
            selects.setdefault(name, []).append(operation)
    chosen_dtypes = _chosen("dtypes", dtypes, DTYPES)

    calls = {}
    for name in _chosen("ops", ops, selects):
        for operation in selects[name]:
            entry = OPERATIONS[operation]
            calls[operation] = [dtype for dtype in entry.dtypes if dtype in chosen_dtypes]
            if entry.takes_plan and (calls[operation] or operation == "plan"):
                calls["plan"] = INDICES  # Those are the dtypes of ids, not of values.
        if ops and not any([calls[operation] for operation in selects[name]]):
            fail("ops has \"%s\", which takes none of the dtypes %s." % (name, ", ".join(dtypes)))
    return calls

def _isas_of(device, family, isas, order):
    """For each of `isas`, the best up to it in `order` that the family is compiled for."""
    offered = [own for own in DEVICES[device][family].isas if own in order]
    return [[own for own in offered if order.index(own) <= order.index(isa)][-1] for isa in isas]

def make_slice(device, architecture = None, ops = [], dtypes = [], devices = [], isas = []):
    """Works out one device's part of a slice. An empty list stands for all of its axis.

    Args:
      device: the part to return, which is empty unless `devices` has it.
      architecture: that of the CPU's part.
      ops: operations, or the functions that they serve.
      dtypes: of the values.
      devices: of the whole slice.
      isas: the CPU's instruction sets. If none is of `architecture`, it gets all of its own.

    Returns:
      The variables of templates/table.cc.j2.
    """
    calls = _calls(ops, dtypes)
    if device not in _chosen("devices", devices, DEVICES):
        calls = {}
    order = ARCHITECTURES[architecture].isas.keys() if device == "cpu" else ["baseline"]
    isas = [isa for isa in _chosen("isas", isas, ISAS) if isa in order] or order
    needs = {need: None for call, of in calls.items() for dtype in of for need in needs_of(call, dtype)}
    compiled = {family: _isas_of(device, family, isas, order) for family in DEVICES[device]}
    rows = [
        v
        for v in VARIANTS
        if v.device == device and (device, v.family, v.op, v.dtype) in needs and v.isa in compiled[v.family]
    ]
    names = {row.body: None for row in rows}
    return struct(
        device = device,
        calls = [calls.get(operation, []) for operation in OPERATIONS],
        isas = isas,
        rows = rows,
        bodies = [v for v in VARIANTS if v.name in names],
    )

def sources_of(part):
    """Sorts the bodies into a file for each family and instruction set, in which they share code.

    Args:
      part: from make_slice().

    Returns:
      The variables of each file, by its name.
    """
    sources = {}
    for body in part.bodies:
        name = "_".join([body.family, body.device] + ([body.isa] if body.device == "cpu" else []))
        halide = DEVICES[body.device][body.family].halide != None
        source = sources.setdefault(name, struct(family = body.family, isa = body.isa, halide = halide, bodies = []))
        source.bodies.append(body)
    return sources
