// Where a call runs: on the CPU, or on the GPU that its arrays are on.
#ifndef SKATTER_PYTHON_NATIVE_PLACEMENT_H_
#define SKATTER_PYTHON_NATIVE_PLACEMENT_H_

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <tuple>
#include <utility>

#include "python/native/calls.h"
#include "python/native/cuda_call.h"

namespace skatter::python {

struct Argument {
  const char* name;
  nb::handle object;
};

class Placement {
 public:
  // `inputs` are all that may be arrays or plans, and the first of them on a GPU leads the call.
  // `out` and `check` are the keywords, where the function has them. Raises if devices differ.
  explicit Placement(std::initializer_list<Argument> inputs, nb::handle out = {},
                     nb::handle check = {});

  // Null on the CPU.
  CudaCall* cuda() const { return cuda_.get(); }

  // Runs a function of the C ABI without the GIL. Its workspace query takes the first of `args`.
  template <typename... Queried, typename Function, typename... Args>
  void Run(skatter_status (*query)(const skatter_context*, Queried...), Function function,
           Args... args) const {
    Needs needs;  // The CPU allocates its own workspace.
    if (cuda_ != nullptr) {
      const skatter_context context = needs.Query();
      [&]<size_t... kAt>(std::index_sequence<kAt...>) {
        Check(query(&context, std::get<kAt>(std::tuple(args...))..., &needs.workspace_bytes));
      }(std::make_index_sequence<sizeof...(Queried) - 1>());
    }
    RunWith(needs, function, args...);
  }

  template <typename Function, typename... Args>
  void RunWith(const Needs& needs, Function function, Args... args) const {
    if (cuda_ == nullptr) {
      const skatter_status status = WithoutGil(function, &cpu_, args...);
      if (status.code != SKATTER_OK) Explain([&] { RaiseStatus(status); });
    } else {
      const skatter_context context = cuda_->Prepare(needs);
      Explain([&] {
        Check(WithoutGil(function, &context, args...));
        cuda_->Conclude();
      });
    }
    if (written_[0].is_valid()) IncrementVersions();
  }

  // PyTorch is told of the write once a function has succeeded, since one that fails writes
  // nothing.
  void NoteWrite(nb::handle tensor) const { written_[written_[0].is_valid() ? 1 : 0] = tensor; }

  // The runtime sees a uint64 index as int64, so its messages need the true values put back.
  void NoteUint64Index(const char* name, nb::handle index) const;

  // Between tensors of one shape and dtype.
  void Copy(const DLTensor& from, const DLTensor& to) const;

 private:
  template <typename Work>
  void Explain(const Work& work) const {
    try {
      work();
    } catch (const nb::python_error& error) {
      if (uint64_indices_.is_valid()) RaiseWithTrueValues(error);
      throw;
    }
  }

  // Returns if the error says nothing about a value past int64.
  void RaiseWithTrueValues(const nb::python_error& error) const;
  void IncrementVersions() const;

  skatter_context cpu_ = {};
  std::unique_ptr<CudaCall> cuda_;
  // These are filled in as the arguments are imported.
  mutable nb::handle written_[2];
  mutable nb::object uint64_indices_;  // A dict by name, or null.
};

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_PLACEMENT_H_
