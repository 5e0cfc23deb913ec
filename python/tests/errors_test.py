"""Bad arguments: the exception, what its message names, and that nothing is written."""

import ast

import ml_dtypes
import numpy as np
import pytest
from support import assert_same

import skatter
from skatter import Plan, segment_reduce

# Each case is what it changes in a valid call.
VALID = {"data": [1.0, 2.0, 4.0], "ids": [1, 0, 1], "num_segments": 2}
BY_OFFSETS = {"ids": None, "num_segments": None}

INDEX_ERRORS = [
    ({"ids": [0, -1, 1]}, r"ids.*\b1\b.*-1"),
    ({"ids": [0, -1, 1], "check": False}, "ids"),
    ({"ids": [0, -1, 1], "num_segments": None}, "ids"),
    ({"ids": [0, 0, 2**32]}, "ids.*2.*4294967296"),
    ({"ids": [0, -3, 1], "wrap_negative": True}, "ids.*-3"),
    ({"rows": [0, 3, 1]}, "rows.*1.*3"),
]

TYPE_ERRORS = [
    ({"data": np.array([1, 2, 4], object)}, "data has the unsupported dtype object; convert"),
    ({"data": np.ones(3, ">f8")}, "data has the byte-swapped dtype >f8; .*newbyteorder"),
    ({"data": np.ones(3, np.longdouble)}, "data has the unsupported dtype float128"),
    ({"data": np.ones(3, ml_dtypes.float8_e5m2)}, "data has .* dtype float8_e5m2; .*to float32"),
    ({"data": ["a", "b", "c"]}, r"data has the unsupported dtype <U1; .*np\.unique"),
    ({"data": np.zeros(3, "M8[D]")}, r"data has .* dtype datetime64\[D\]; .*view\(np.int64\)"),
    ({"data": np.zeros(3, "m8[s]")}, r"data has .* dtype timedelta64\[s\]; .*view\(np.int64\)"),
    ({"data": np.ma.masked_equal([1.0, 2.0, 4.0], 2)}, "data is a masked array"),
    ({"data": np.ones(3, np.float32)}, "out.*float64"),
    ({"data": [1, 2, 4], "weights": [0.5] * 3}, "weights"),
    ({"ids": np.ones(3, ">i4")}, "ids has the byte-swapped dtype"),
    ({"ids": [1.0, 0.0, 1.0]}, "ids has dtype float64, and must hold integers"),
    ({"ids": ["a", "b", "a"]}, r"ids has the unsupported dtype <U1; .*np\.unique"),
    ({"rows": [True, False, True]}, "rows has dtype bool.*mask"),
    ({"ids": np.ma.masked_equal([1, 0, 1], 0)}, "ids is a masked array"),
    ({"rows": [0, None, 1]}, "rows has the unsupported dtype object"),
    ({**BY_OFFSETS, "offsets": np.zeros(1)}, "offsets has dtype float64"),
    ({"weights": np.ones(3, np.float32)}, "weights"),
    ({"weights": [1, "2", 3]}, "weights: expected a number, got '2'"),
    ({"axis": 0.0}, "axis must be an integer, not 0.0"),
    ({"num_segments": "2"}, "num_segments must be an integer"),
    ({"wrap_negative": "no"}, "wrap_negative must be True or False"),
    ({"ids_sorted": np.ones(2)}, "ids_sorted must be True or False"),
    ({"reduction": "sum"}, "reduction"),
]

VALUE_ERRORS = [
    ({"data": [[1.0], [2.0, 4.0], []]}, "data cannot be made an array"),
    ({"data": np.ones([3] + [1] * 32)}, "data has rank 33, and the limit is 32"),
    ({"data": 1.0}, "axis|data"),
    ({"ids": [0, 1]}, "ids"),
    ({"ids": [[1, 0, 1]]}, "ids"),
    ({"ids": None}, "ids.*offsets"),
    ({"offsets": [0, 1, 3]}, "ids.*offsets"),
    ({"ids_sorted": True}, "ids"),
    ({**BY_OFFSETS, "offsets": [0, 2, 1]}, "offsets"),
    ({**BY_OFFSETS, "offsets": []}, "offsets"),
    ({"weights": [1, 2]}, "weights"),
    ({"weights": [1, 2, 3j]}, "weights: float64 cannot hold 3j"),
    ({"reduce": "median"}, "reduce must be one of 'sum', .*not 'median'"),
    ({"reduce": max}, "reduce must be one of"),
    ({"out_of_range": "wrap"}, "out_of_range must be one of 'error', 'drop', 'clamp', not 'wrap'"),
    ({"axis": 1}, "axis"),
    ({"axis": 2**32}, "axis is out of range"),
    ({"num_segments": -1}, "num_segments"),
    ({"num_segments": 2**64}, "num_segments is out of range"),
    ({"num_segments": 3}, "out"),
    ({"num_segments": None, "wrap_negative": True}, "num_segments is needed"),
    ({"num_segments": None, "out_of_range": "clamp"}, "num_segments is needed"),
    ({"ids": None, "offsets": [0, 1, 3], "num_segments": 0}, "num_segments is 0.* 2 .*offsets"),
    ({"ids": None, "offsets": [0, 1, 3], "num_segments": 3}, "num_segments"),
    ({"reduce": "max", "return_arg": True}, "out must be a tuple of 2 arrays"),
]


@pytest.mark.parametrize(
    ("error", "change", "message"),
    [
        pytest.param(error, change, message, id=message)
        for error, cases in [
            (IndexError, INDEX_ERRORS),
            (TypeError, TYPE_ERRORS),
            (ValueError, VALUE_ERRORS),
        ]
        for change, message in cases
    ],
)
def test_a_failed_call_writes_nothing(error, change, message):
    out = np.full(2, 7.0)
    with pytest.raises(error, match=message):
        segment_reduce(**(VALID | change), out=out)
    assert_same(out, [7.0, 7.0])


@pytest.mark.parametrize(
    ("dtype", "reduce"), [("complex64", "max"), ("bool", "mean"), ("int32", "logsumexp")]
)
def test_a_reduction_that_the_dtype_lacks(dtype, reduce):
    with pytest.raises(TypeError, match=dtype):
        segment_reduce(np.ones(1, dtype), [0], reduce=reduce)


@pytest.mark.parametrize(
    "call",
    [
        skatter.unique,
        lambda x: skatter.scatter(x, [0], x, reduce="max"),
        lambda x: skatter.scatter_backward(x, x, [0], x),
        lambda x: skatter.gather_backward(x, x, [0]),
        lambda x: skatter.segment_softmax(x, [0]),
        lambda x: skatter.sparse_softmax([[0, 0]], x),
        lambda x: skatter.gather([1], x),
    ],
)
@pytest.mark.parametrize(
    ("dtype", "fix"),
    [(ml_dtypes.float8_e4m3fn, "float32"), ("S4", "np.unique"), ("M8[s]", "view(np.int64)")],
)
def test_every_call_names_a_dtype_that_it_lacks_and_the_fix(call, dtype, fix):
    with pytest.raises(TypeError) as error:
        call(np.zeros(1, dtype))
    assert str(np.dtype(dtype)) in str(error.value)
    assert fix in str(error.value)


def test_an_8_bit_float_is_named_where_dtypes_differ():
    with pytest.raises(TypeError, match="updates is float32, but must be float8_e5m2"):
        skatter.scatter(np.zeros(1, ml_dtypes.float8_e5m2), [0], np.zeros(1, np.float32))


def required_arrays(function):
    signature = ast.parse(f"def {function.__doc__.splitlines()[0]}: ...").body[0].args
    return [each.arg for each in signature.args[: len(signature.args) - len(signature.defaults)]]


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (function, name)
        for function in (getattr(skatter, each) for each in skatter.__all__)
        if function not in (Plan, skatter.set_num_threads)
        for name in required_arrays(function)
    ],
)
def test_none_for_an_array_is_named(function, name):
    arguments = dict.fromkeys(required_arrays(function), np.zeros((1, 1), int))
    if function.__name__.startswith("segment"):
        arguments["ids"] = [0]
    with pytest.raises(TypeError, match=f"^{name} must be an array, not NoneType"):
        function(**(arguments | {name: None}))


def test_none_is_neither_a_plans_ids_nor_a_date():
    with pytest.raises(TypeError, match="ids must be an array, not NoneType"):
        Plan(None, 1)
    with pytest.raises(TypeError, match="updates must be an array, not NoneType"):
        skatter.scatter(np.zeros(1, "M8[s]"), [0], None)


def test_only_min_and_max_have_an_arg():
    with pytest.raises(ValueError, match="return_arg"):
        segment_reduce(**VALID, return_arg=True)


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        ([0.0, 0.0], TypeError, "out must be an array, not list"),
        (np.ma.zeros(2), TypeError, "out is a masked array"),
        (np.zeros(2, ">f8"), TypeError, "out has the byte-swapped dtype"),
        (np.lib.stride_tricks.as_strided(np.zeros(1), [2], [0]), ValueError, "out.*overlap"),
    ],
)
def test_a_bad_out(out, error, message):
    with pytest.raises(error, match=message):
        segment_reduce(**VALID, out=out)


def test_a_bad_arg_leaves_the_other_output_alone():
    out = np.full(2, 7.0)
    with pytest.raises(TypeError, match=r"out\[1\] must be an array"):
        segment_reduce(**VALID, reduce="max", return_arg=True, out=(out, None))
    with pytest.raises(TypeError, match="int64"):
        segment_reduce(**VALID, reduce="max", return_arg=True, out=(out, np.zeros(2, np.int32)))
    assert_same(out, [7.0, 7.0])


def test_out_may_not_overlap_an_input():
    data = np.array([1.0, 2.0, 4.0])
    with pytest.raises(ValueError, match="overlap"):
        segment_reduce(data, [1, 0, 1], out=data[1:])
    assert_same(data, [1.0, 2.0, 4.0])


@pytest.mark.parametrize("largest", [2**31 - 2, 2**40, 2**62, 2**63 - 1])
def test_an_absurd_output_is_refused(largest):
    with pytest.raises((MemoryError, ValueError)):
        segment_reduce(np.ones((1, 2**16)), [largest])


def test_an_absurd_plan_is_refused():
    with pytest.raises((MemoryError, ValueError)):
        Plan([0], 2**50)


@pytest.mark.parametrize("n", [0, -1, 1025, 2**64])
def test_a_bad_thread_count_changes_nothing(n):
    before = skatter.get_num_threads()
    with pytest.raises(ValueError, match=str(n)):
        skatter.set_num_threads(n)
    assert skatter.get_num_threads() == before
