// A call of the C ABI, as skatter.jax describes it: by the names of its tensors and options.
#ifndef SKATTER_PYTHON_XLA_CALL_H_
#define SKATTER_PYTHON_XLA_CALL_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "skatter.h"

namespace skatter::xla {

class Call {
 public:
  // Every option is a list of integers. A float or an element of the data is given as its bytes.
  using Integers = std::span<const int64_t>;

  // `function` is the forward C function's name without "skatter_". With a tensor "grad", the call
  // is its backward one. It keeps each text and list that it is given by reference.
  explicit Call(std::string_view function) : function_(function) {}

  void AddTensor(std::string_view name, const DLTensor& tensor) {
    tensors_.emplace_back(name, tensor);
  }
  void AddOption(std::string_view name, Integers values) { options_.emplace_back(name, values); }

  // These give null, an empty list or 0 for what is absent.
  const DLTensor* operator[](std::string_view name) const;
  Integers List(std::string_view name) const;
  int64_t Long(std::string_view name) const { return List(name).empty() ? 0 : List(name)[0]; }
  int32_t Int(std::string_view name) const { return static_cast<int32_t>(Long(name)); }

  // Checks all but the tensors' data, which may be null. A forward call needs no outputs for this.
  skatter_status Measure(const skatter_context& context, size_t* workspace_bytes) const {
    return Invoke(context, workspace_bytes);
  }
  skatter_status Run(const skatter_context& context) const { return Invoke(context, nullptr); }

 private:
  skatter_status Invoke(const skatter_context& context, size_t* workspace_bytes) const;

  std::string_view function_;
  std::vector<std::pair<std::string_view, DLTensor>> tensors_;
  std::vector<std::pair<std::string_view, Integers>> options_;
};

}  // namespace skatter::xla

#endif  // SKATTER_PYTHON_XLA_CALL_H_
