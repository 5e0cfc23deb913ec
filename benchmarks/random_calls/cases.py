"""What the sweep varies, and how it draws a case."""

import math
import random
from dataclasses import MISSING, dataclass, fields, replace
from typing import Any, Self

ITEM_BYTES = {
    "uint8": 1,
    "float16": 2,
    "bfloat16": 2,
    "float32": 4,
    "int32": 4,
    "float64": 8,
    "int64": 8,
    "complex64": 8,
}
# Rows change their kernel or their method at a power of two, so each has both its neighbours.
WIDTHS = sorted({2**power + step for power in range(1, 11) for step in (-1, 0, 1)} | {12, 48, 100})
ENTRIES_PER_SLOT = 0.001, 10_000
BYTES = 2_000, 32_000_000  # Of the larger of the table and the entries.

# How often each is drawn.
OPERATIONS = {
    "scatter": 5,
    "scatter_elements": 2,
    "scatter_nd": 1,
    "gather": 3,
    "gather_elements": 2,
    "gather_nd": 1,
    "gather_dot": 1,
    "segment_reduce": 9,
    "segment_softmax": 3,
    "sparse_softmax": 1,
    "unique": 1,
    "transpose": 1,
}


@dataclass(frozen=True)
class Case:
    """A call that takes `entries` slices of `width` elements to or from `slots` slices."""

    operation: str
    entries: int
    slots: int
    width: int
    backward: bool = False
    reduce: str = "sum"
    dtype: str = "float32"
    index: str = "int64"
    order: str = "uniform"  # Or zipf, or sorted.
    layout: str = "rows"  # Or fortran, sliced out of wider rows, or indexed along the last axis.
    in_place: bool = False
    offsets: bool = False
    rows: int = 0  # If not 0, a segment reduction reads a table of this many through `rows`.
    weights: bool = False
    return_arg: bool = False
    inverse: bool = False  # Of `unique`.

    def __str__(self) -> str:
        words = [self.operation]
        for field in fields(self)[1:]:
            value = getattr(self, field.name)
            if field.default is MISSING or value != field.default:
                words.append(field.name if value is True else f"{field.name}={value}")
        return " ".join(words)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads what str() gives."""
        operation, *words = text.split()
        options: dict[str, Any] = {}
        for word in words:
            name, _, value = word.partition("=")
            options[name] = int(value) if value.isdigit() else value or True
        known = {field.name for field in fields(cls)}
        if operation not in OPERATIONS or not {"entries", "slots", "width"} <= {*options} <= known:
            raise ValueError(f"{text!r} is not a case")
        return cls(operation, **options)

    @property
    def kind(self) -> str:
        return self.operation + "_backward" * self.backward

    @property
    def axis(self) -> int:
        return int(self.layout == "last")


def _log_uniform(rng: random.Random, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _pick(rng: random.Random, **weights: float) -> str:
    return rng.choices(list(weights), list(weights.values()))[0]


def draw(rng: random.Random) -> Case:
    operation = _pick(rng, **OPERATIONS)
    backward = operation not in ("unique", "transpose") and rng.random() < 0.4
    dtype = _pick(rng, float32=12, float64=3, bfloat16=2, float16=1)
    if not backward and "softmax" not in operation and operation != "gather_dot":
        dtype = _pick(rng, **{dtype: 16}, int64=2, int32=1, uint8=1, complex64=1)
    if operation == "unique" and dtype in ("bfloat16", "complex64", "float64"):
        dtype = "int64"

    # A third of the calls have scalars, and narrow rows are commoner than wide ones.
    width = rng.choices(WIDTHS, [1 / math.log2(2 * x) for x in WIDTHS])[0]
    if operation in ("gather_dot", "transpose") or "elements" in operation:
        width = max(width, 2)
    elif operation == "sparse_softmax" or rng.random() < (0.8 if operation == "unique" else 0.3):
        width = 1
    while True:
        larger = _log_uniform(rng, *BYTES) / ITEM_BYTES[dtype] / width
        density = _log_uniform(rng, *ENTRIES_PER_SLOT)
        entries, slots = round(larger * min(density, 1)), round(larger / max(density, 1))
        if min(entries, slots) >= 2:
            break

    has_layout = width > 1 and operation not in ("unique", "transpose")
    can_be_last = "_nd" not in operation and operation != "gather_dot"
    last = 6 if "elements" in operation else can_be_last
    case = Case(
        operation,
        entries,
        slots,
        width,
        backward,
        dtype=dtype,
        index=_pick(rng, int64=4, int32=1),
        order=_pick(rng, uniform=4, zipf=1, sorted=1),
        layout=_pick(rng, rows=8, fortran=1, sliced=1, last=last) if has_layout else "rows",
    )
    return _with_options(rng, case)


def _with_options(rng: random.Random, case: Case) -> Case:
    is_float, is_real = "float" in case.dtype, case.dtype != "complex64"
    if case.operation.startswith("scatter"):
        has_more = case.operation != "scatter_nd"
        reduce = _pick(
            rng, sum=5, assign=3, max=2 * is_real * has_more, mean=1 * is_float * has_more
        )
        return replace(case, reduce=reduce, in_place=not case.backward and rng.random() < 0.5)
    if case.operation == "segment_softmax":
        return replace(case, offsets=rng.random() < 0.4)
    if case.operation == "unique":
        return replace(case, inverse=case.entries % 2 == 0)
    if case.operation != "segment_reduce":
        return case
    reduce = _pick(rng, sum=5, mean=2 * is_float, max=3 * is_real)
    return replace(
        case,
        reduce=reduce,
        offsets=rng.random() < 0.4,
        rows=math.ceil(case.entries / _log_uniform(rng, 1, 100)) if rng.random() < 0.3 else 0,
        weights=is_float and rng.random() < 0.25,
        return_arg=reduce == "max" and not case.backward and rng.random() < 0.4,
    )


def draw_all(seed: int, count: int) -> list[Case]:
    rng = random.Random(seed)
    return [draw(rng) for _ in range(count)]


# Calls that each lie just past the limit of some fast method, which random cases seldom hit.
EDGES = [
    Case.parse(text)
    for text in (
        "scatter entries=2047 slots=1000000 width=1 in_place",
        "scatter entries=2048 slots=1000000 width=1 in_place",
        "scatter entries=31000 slots=1000000 width=1 in_place",
        "segment_reduce entries=1000 slots=1000000 width=1",
        "segment_reduce entries=100000 slots=1000000 width=1",
        "segment_reduce entries=4000000 slots=256 width=1 weights",
        "segment_reduce entries=4000000 slots=256 width=1 rows=100000",
        "segment_reduce entries=4000000 slots=256 width=1 dtype=complex64",
        "segment_reduce entries=4000000 slots=256 width=1 reduce=max",
        "segment_reduce entries=4000000 slots=256 width=1 reduce=max return_arg",
        "segment_reduce entries=2000000 slots=1000 width=8",
        "segment_reduce entries=2000000 slots=1000 width=9",
        "gather_elements entries=1500 slots=1500 width=1500 backward layout=last",
        "scatter_elements entries=1500 slots=1500 width=1500 reduce=assign layout=last",
        "scatter_elements entries=1500 slots=1500 width=1500 backward reduce=assign layout=last",
        "segment_softmax entries=1000000 slots=100 width=1 backward",
        "segment_reduce entries=1000000 slots=100 width=1 backward reduce=mean",
        "gather entries=1000000 slots=100000 width=64 layout=fortran",
        "unique entries=10000 slots=1000000 width=1",
        "unique entries=1000 slots=1000 width=1000 order=one_hot",
    )
]
