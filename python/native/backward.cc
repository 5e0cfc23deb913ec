#include "python/native/backward.h"

#include <algorithm>

#include "python/native/options.h"

namespace skatter::python {

int32_t ParseRule(nb::handle rule) {
  static constexpr Choice kRules[] = {{"exact", SKATTER_RULE_EXACT},
                                      {"first", SKATTER_RULE_FIRST},
                                      {"passthrough", SKATTER_RULE_PASSTHROUGH}};
  return ParseChoice(rule, "rule", kRules);
}

skatter_shape ShapeOf(const DLTensor& tensor) {
  skatter_shape shape;
  shape.ndim = tensor.ndim;
  std::copy_n(tensor.shape, tensor.ndim, shape.extents);
  return shape;
}

Gradients::Gradients(const Placement& place, nb::handle out, nb::handle needs, nb::handle input,
                     const Array& first, const Array& second)
    : results_(place, out, 2, input, first) {
  if (!(PyTuple_Check(needs.ptr()) || PyList_Check(needs.ptr())) || nb::len(needs) != 2) {
    Raise(needs.is_none() ? PyExc_TypeError : PyExc_ValueError,
          "needs is %R, but must be a pair of bools", needs.ptr());
  }
  for (size_t i = 0; i < 2; ++i) {
    const DLTensor* like = (i == 0 ? first : second).tensor();
    if (ParseFlag(nb::object(needs[i]), "needs") && like != nullptr) {
      shapes_[i] = ShapeOf(*like);
      tensors_[i] = results_.Add(shapes_[i], like->dtype);
    } else if (out.is_none() || out[i].is_none()) {
      results_.Skip();
    } else {
      Raise(PyExc_ValueError, "out[%zu] must be None, since that gradient is not computed", i);
    }
  }
}

}  // namespace skatter::python
