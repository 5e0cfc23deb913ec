from collections.abc import Callable, Iterable, Sequence
from typing import (
    Any,
    Literal,
    Protocol,
    SupportsComplex,
    SupportsFloat,
    SupportsIndex,
    TypeAlias,
    TypedDict,
    final,
    overload,
)

import numpy as np
from numpy.typing import ArrayLike, NDArray

class _SupportsDLPack(Protocol):
    # Libraries differ in the keywords that they take.
    @property
    def __dlpack__(self) -> Callable[..., object]: ...

class _Kernel(TypedDict):
    family: str
    op: str
    dtype: str
    device: str
    isa: str
    name: str

_Input: TypeAlias = ArrayLike | _SupportsDLPack
# An array of the data's library. No type variable says that: a subclass comes back as its base.
_Result: TypeAlias = Any
_Scalar: TypeAlias = complex | SupportsComplex | SupportsFloat | SupportsIndex
_OutOfRange: TypeAlias = Literal["error", "drop", "clamp"]
_Check: TypeAlias = bool | Literal["deferred"]
_Needs: TypeAlias = tuple[bool, bool] | list[bool]
_GradientsOut: TypeAlias = tuple[_SupportsDLPack | None, _SupportsDLPack | None]
_ScatterReduction: TypeAlias = Literal[
    "assign", "sum", "sub", "prod", "div", "min", "max", "mean", "add", "mul", "amin", "amax"
]
_SegmentReduction: TypeAlias = Literal[
    "sum", "prod", "min", "max", "mean", "logsumexp", "var", "std", "add", "mul", "amin", "amax"
]

@final
class Plan:
    def __init__(
        self,
        ids: _Input,
        num_segments: SupportsIndex,
        *,
        wrap_negative: bool = False,
        out_of_range: _OutOfRange = "error",
        check: _Check = True,
        ids_sorted: bool = False,
    ) -> None: ...
    @property
    def offsets(self) -> _Result: ...
    @property
    def order(self) -> _Result: ...

class _HasPlan(Protocol):
    def __skatter_plan__(self) -> Plan: ...

_Index: TypeAlias = _Input | Plan | _HasPlan

@overload
def segment_reduce(
    data: _Input,
    ids: _Index | None = None,
    *,
    offsets: _Input | None = None,
    reduce: _SegmentReduction = "sum",
    num_segments: SupportsIndex | None = None,
    axis: SupportsIndex = 0,
    rows: _Index | None = None,
    weights: _Input | None = None,
    empty_value: _Scalar | None = None,
    return_arg: Literal[False] = False,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    ids_sorted: bool = False,
    correction: float = 0,
    dtype: object = None,
    scale: _Input | None = None,
    bias: _Input | None = None,
    out: _SupportsDLPack | None = None,
) -> _Result: ...
@overload
def segment_reduce(
    data: _Input,
    ids: _Index | None = None,
    *,
    offsets: _Input | None = None,
    reduce: _SegmentReduction = "sum",
    num_segments: SupportsIndex | None = None,
    axis: SupportsIndex = 0,
    rows: _Index | None = None,
    weights: _Input | None = None,
    empty_value: _Scalar | None = None,
    return_arg: Literal[True],
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    ids_sorted: bool = False,
    correction: float = 0,
    dtype: object = None,
    scale: _Input | None = None,
    bias: _Input | None = None,
    out: tuple[_SupportsDLPack, _SupportsDLPack] | None = None,
) -> tuple[_Result, _Result]: ...
@overload
def segment_reduce(
    data: _Input,
    ids: _Index | None = None,
    *,
    offsets: _Input | None = None,
    reduce: _SegmentReduction = "sum",
    num_segments: SupportsIndex | None = None,
    axis: SupportsIndex = 0,
    rows: _Index | None = None,
    weights: _Input | None = None,
    empty_value: _Scalar | None = None,
    return_arg: bool = False,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    ids_sorted: bool = False,
    correction: float = 0,
    dtype: object = None,
    scale: _Input | None = None,
    bias: _Input | None = None,
    out: _SupportsDLPack | tuple[_SupportsDLPack, _SupportsDLPack] | None = None,
) -> _Result | tuple[_Result, _Result]: ...
def transpose(
    data: _Input,
    perm: Sequence[SupportsIndex] | NDArray[np.integer[Any]] | None = None,
    *,
    conjugate: bool = False,
    out: _SupportsDLPack | None = None,
) -> _Result: ...
def gather(
    data: _Input,
    index: _Index,
    *,
    axis: SupportsIndex = 0,
    batch_dims: SupportsIndex = 0,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    out: _SupportsDLPack | None = None,
) -> _Result: ...
def gather_elements(
    data: _Input,
    index: _Input,
    *,
    axis: SupportsIndex = 0,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    out: _SupportsDLPack | None = None,
) -> _Result: ...
def gather_nd(
    data: _Input,
    index: _Input,
    *,
    batch_dims: SupportsIndex = 0,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    out: _SupportsDLPack | None = None,
) -> _Result: ...
def gather_dot(
    a: _Input,
    b: _Input,
    a_index: _Index,
    b_index: _Index,
    *,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    out: _SupportsDLPack | None = None,
) -> _Result: ...
def gather_dot_backward(
    grad: _Input,
    a: _Input,
    b: _Input,
    a_index: _Index,
    b_index: _Index,
    *,
    needs: _Needs = (True, True),
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    out: _GradientsOut | None = None,
) -> tuple[_Result, _Result]: ...
def segment_softmax(
    data: _Input,
    ids: _Index | None = None,
    *,
    offsets: _Input | None = None,
    num_segments: SupportsIndex | None = None,
    axis: SupportsIndex = 0,
    log: bool = False,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    ids_sorted: bool = False,
    out: _SupportsDLPack | None = None,
) -> _Result: ...
def segment_softmax_backward(
    grad: _Input,
    output: _Input,
    ids: _Index | None = None,
    *,
    offsets: _Input | None = None,
    num_segments: SupportsIndex | None = None,
    axis: SupportsIndex = 0,
    log: bool = False,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    ids_sorted: bool = False,
    out: _SupportsDLPack | None = None,
) -> _Result: ...
@overload
def sparse_softmax(
    indices: _Input,
    values: _Input,
    shape: Iterable[SupportsIndex] | None = None,
    *,
    order: Literal["sorted", "input"] = "sorted",
    log: bool = False,
    return_permutation: Literal[False] = False,
    check: _Check = True,
    out: _SupportsDLPack | None = None,
) -> _Result: ...
@overload
def sparse_softmax(
    indices: _Input,
    values: _Input,
    shape: Iterable[SupportsIndex] | None = None,
    *,
    order: Literal["sorted", "input"] = "sorted",
    log: bool = False,
    return_permutation: Literal[True],
    check: _Check = True,
    out: tuple[_SupportsDLPack, _SupportsDLPack] | None = None,
) -> tuple[_Result, _Result]: ...
@overload
def sparse_softmax(
    indices: _Input,
    values: _Input,
    shape: Iterable[SupportsIndex] | None = None,
    *,
    order: Literal["sorted", "input"] = "sorted",
    log: bool = False,
    return_permutation: bool = False,
    check: _Check = True,
    out: _SupportsDLPack | tuple[_SupportsDLPack, _SupportsDLPack] | None = None,
) -> _Result | tuple[_Result, _Result]: ...
def sparse_softmax_backward(
    grad: _Input,
    output: _Input,
    indices: _Input,
    shape: Iterable[SupportsIndex] | None = None,
    *,
    order: Literal["sorted", "input"] = "sorted",
    log: bool = False,
    return_permutation: bool = False,
    check: _Check = True,
    out: _SupportsDLPack | None = None,
) -> _Result: ...
def unique(
    data: _Input,
    *,
    order: Literal["sorted", "first"] = "sorted",
    axis: SupportsIndex | None = None,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    padded: bool = False,
    fill_value: _Scalar | None = None,
) -> _Result: ...
def segment_reduce_backward(
    grad: _Input,
    data: _Input,
    ids: _Index | None = None,
    *,
    rule: Literal["exact", "first"] = "exact",
    needs: _Needs = (True, True),
    offsets: _Input | None = None,
    reduce: _SegmentReduction = "sum",
    num_segments: SupportsIndex | None = None,
    axis: SupportsIndex = 0,
    rows: _Index | None = None,
    weights: _Input | None = None,
    empty_value: _Scalar | None = None,
    return_arg: bool = False,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    ids_sorted: bool = False,
    correction: float = 0,
    dtype: object = None,
    scale: _Input | None = None,
    bias: _Input | None = None,
    out: _GradientsOut | None = None,
) -> tuple[_Result, _Result]: ...
def scatter(
    target: _Input,
    index: _Index,
    updates: _Input,
    *,
    reduce: _ScatterReduction = "assign",
    axis: SupportsIndex = 0,
    batch_dims: SupportsIndex = 0,
    include_self: bool = True,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    out: _SupportsDLPack | None = None,
) -> _Result: ...
def scatter_elements(
    target: _Input,
    index: _Input,
    updates: _Input,
    *,
    reduce: _ScatterReduction = "assign",
    axis: SupportsIndex = 0,
    include_self: bool = True,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    out: _SupportsDLPack | None = None,
) -> _Result: ...
def scatter_nd(
    target: _Input,
    index: _Input,
    updates: _Input,
    *,
    reduce: _ScatterReduction = "assign",
    batch_dims: SupportsIndex = 0,
    include_self: bool = True,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    out: _SupportsDLPack | None = None,
) -> _Result: ...
def gather_backward(
    grad: _Input,
    data: _Input,
    index: _Index,
    *,
    axis: SupportsIndex = 0,
    batch_dims: SupportsIndex = 0,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    out: _SupportsDLPack | None = None,
) -> _Result: ...
def gather_elements_backward(
    grad: _Input,
    data: _Input,
    index: _Input,
    *,
    axis: SupportsIndex = 0,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    out: _SupportsDLPack | None = None,
) -> _Result: ...
def gather_nd_backward(
    grad: _Input,
    data: _Input,
    index: _Input,
    *,
    batch_dims: SupportsIndex = 0,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    out: _SupportsDLPack | None = None,
) -> _Result: ...
def scatter_backward(
    grad: _Input,
    target: _Input,
    index: _Index,
    updates: _Input,
    *,
    rule: Literal["exact", "first", "passthrough"] = "exact",
    needs: _Needs = (True, True),
    reduce: _ScatterReduction = "assign",
    axis: SupportsIndex = 0,
    batch_dims: SupportsIndex = 0,
    include_self: bool = True,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    out: _GradientsOut | None = None,
) -> tuple[_Result, _Result]: ...
def scatter_elements_backward(
    grad: _Input,
    target: _Input,
    index: _Input,
    updates: _Input,
    *,
    rule: Literal["exact", "first", "passthrough"] = "exact",
    needs: _Needs = (True, True),
    reduce: _ScatterReduction = "assign",
    axis: SupportsIndex = 0,
    include_self: bool = True,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    out: _GradientsOut | None = None,
) -> tuple[_Result, _Result]: ...
def scatter_nd_backward(
    grad: _Input,
    target: _Input,
    index: _Input,
    updates: _Input,
    *,
    rule: Literal["exact", "first", "passthrough"] = "exact",
    needs: _Needs = (True, True),
    reduce: _ScatterReduction = "assign",
    batch_dims: SupportsIndex = 0,
    include_self: bool = True,
    wrap_negative: bool = False,
    out_of_range: _OutOfRange = "error",
    check: _Check = True,
    out: _GradientsOut | None = None,
) -> tuple[_Result, _Result]: ...
def set_num_threads(n: SupportsIndex) -> None: ...
def get_num_threads() -> int: ...
def synchronize() -> None: ...
def isa() -> Literal["baseline", "avx2", "avx512", "neon"]: ...
def kernels() -> list[_Kernel]: ...
def _get_torch_num_threads() -> int: ...
def _limit_threads(n: SupportsIndex) -> None: ...
def _xla_handlers() -> tuple[object, object, tuple[int, int]]: ...
def _xla_measure(
    function: str,
    tensors: Sequence[tuple[str, Sequence[int], int, int]],
    options: Sequence[tuple[str, Sequence[int]]],
    threads: int,
    /,
) -> int: ...
def _version() -> str: ...
def _describe_gpus() -> str: ...
def _methods() -> list[str]: ...
def _force_method(name: str) -> None: ...
def _methods_taken(function: Callable[[], object]) -> list[str]: ...
