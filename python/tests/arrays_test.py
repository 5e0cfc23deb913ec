"""Each array argument of each function, in the forms that people have it in."""

import array

import numpy as np
import pytest
from samples import INDEX_NAMES, SAMPLES
from support import LAYOUTS, VIEWS, Exporter, assert_same

import skatter

ARGUMENTS = [pytest.param(x, name, id=f"{x}-{name}") for x in SAMPLES for name in x.arrays]
INDICES = [each for each in ARGUMENTS if each.values[1] in INDEX_NAMES]


def assert_all_same(actual, expected):
    for one, wanted in zip(actual, expected, strict=True):
        assert_same(np.from_dlpack(one), wanted)


def test_every_function_has_a_sample():
    settings = {
        "__version__",
        "get_num_threads",
        "isa",
        "kernels",
        "set_num_threads",
        "synchronize",
    }
    assert {x.function.__name__ for x in SAMPLES} == set(skatter.__all__) - settings


@pytest.mark.parametrize(("sample", "name"), ARGUMENTS)
def test_each_form_gives_the_clean_arrays_bits(sample, name, tmp_path):
    clean, expected = sample.arrays[name], sample()
    np.save(tmp_path / "array.npy", clean)
    forms = [
        *(layout(clean) for layout in LAYOUTS),
        *(Exporter(view(clean)) for view in VIEWS),
        np.load(tmp_path / "array.npy", mmap_mode="r"),
        clean.tolist(),
        tuple(clean),
        memoryview(clean) if clean.ndim > 1 else array.array(clean.dtype.char, clean),
    ]
    for form in forms:
        assert_all_same(sample(**{name: form}), expected)


@pytest.mark.parametrize(("sample", "name"), ARGUMENTS)
def test_a_broadcast_view_gives_the_bits_of_its_copy(sample, name):
    clean = sample.arrays[name]
    for axis in range(clean.ndim):
        view = np.broadcast_to(clean.take([-1], axis), clean.shape)
        assert_all_same(sample(**{name: view}), sample(**{name: view.copy()}))


@pytest.mark.parametrize("sample", SAMPLES, ids=str)
def test_all_arguments_in_one_layout(sample):
    for layout in LAYOUTS:
        assert_all_same(sample(**{k: layout(v) for k, v in sample.arrays.items()}), sample())


@pytest.mark.parametrize(("sample", "name"), INDICES)
def test_an_index_dtype_works_or_is_refused_with_the_fix(sample, name):
    clean = sample.arrays[name]
    for dtype in ["int8", "int16", "int32", "uint8", "uint16", "uint32", "uint64"]:
        assert_all_same(sample(**{name: clean.astype(dtype)}), sample())
    for dtype in ["float32"] if name == "ids" else ["float32", "bool"]:
        with pytest.raises(TypeError, match=f"^{name} has dtype {dtype}.*convert"):
            sample(**{name: clean.astype(dtype)})


@pytest.mark.parametrize(("sample", "name"), ARGUMENTS)
def test_what_cannot_be_read_in_place_is_refused_with_the_fix(sample, name):
    clean = sample.arrays[name]
    for form, fix in [
        (clean.astype(clean.dtype.newbyteorder()), "newbyteorder"),
        (clean.astype(object), "convert"),
        (np.ma.masked_array(clean), "filled"),
    ]:
        with pytest.raises(TypeError, match=f"^{name} .*{fix}"):
            sample(**{name: form})


@pytest.mark.parametrize(
    "sample", [x for x in SAMPLES if x.function not in (skatter.Plan, skatter.unique)], ids=str
)
def test_out_may_be_strided(sample):
    expected = sample()
    has_two = sample.function.__name__.startswith(("scatter", "segment_reduce", "gather_dot")) and (
        "grad" in sample.arrays
    )
    for view in VIEWS:
        outs = [view(np.full_like(x, 7)) for x in expected]
        sample(out=(*outs, None)[:2] if has_two else outs[0])
        assert_all_same(outs, expected)
