#include "python/native/placement.h"

#include <cstdint>
#include <numeric>
#include <optional>

#include "python/native/array.h"
#include "python/native/dlpack_exchange.h"
#include "python/native/dlpack_import.h"
#include "python/native/numpy_api.h"
#include "python/native/options.h"
#include "python/native/plan.h"
#include "python/native/threads.h"
#include "python/native/torch_tensor.h"

namespace skatter::python {
namespace {

constexpr int kHost = -1;

// An argument's GPU, or kHost. Lists and numbers have neither, and follow the arrays.
std::optional<int> DeviceOf(const Argument& argument) {
  const nb::handle object = argument.object;
  if (!object.is_valid() || object.is_none()) return std::nullopt;
  if (PyArray_Check(object.ptr())) return kHost;
  if (IsKnownToExchange(object)) return CudaDeviceOf(object, argument.name).value_or(kHost);
  if (const nb::object plan = FindPlan(object, argument.name)) {
    const Plan& own = *nb::inst_ptr<Plan>(plan);
    return own.origin() != nullptr ? own.get().device.device_id : kHost;
  }
  if (!IsForeignArray(object)) return std::nullopt;
  return CudaDeviceOf(object, argument.name).value_or(kHost);
}

nb::str NameOf(int device) {
  return device == kHost ? nb::str("the CPU") : nb::str("cuda:{}").format(device);
}

template <typename Visit>
void ForEachArgument(std::initializer_list<Argument> inputs, nb::handle out, Visit visit) {
  for (const Argument& input : inputs) visit(input);
  if (out.is_valid() && PyTuple_Check(out.ptr()) && PyTuple_Size(out.ptr()) == 2) {
    visit({"out[0]", PyTuple_GetItem(out.ptr(), 0)});
    visit({"out[1]", PyTuple_GetItem(out.ptr(), 1)});
  } else {
    visit({"out", out});
  }
}

}  // namespace

Placement::Placement(std::initializer_list<Argument> inputs, nb::handle out, nb::handle check) {
  const std::optional<Checking> checks =
      check.is_valid() ? std::optional(ParseCheck(check)) : std::nullopt;
  Argument leader = {};
  int device = kHost;
  ForEachArgument(inputs, out, [&](const Argument& argument) {
    const std::optional<int> own = DeviceOf(argument);
    if (!own) return;
    if (leader.name == nullptr) {
      leader = argument;
      device = *own;
    } else if (*own != device) {
      Raise(PyExc_ValueError, "%s is on %S, but %s is on %S; move them to one device",
            argument.name, NameOf(*own).ptr(), leader.name, NameOf(device).ptr());
    }
  });
  if (device == kHost) {
    cpu_ = CpuContext(leader.object);
    return;
  }
  const nb::object plan = FindPlan(leader.object, leader.name);
  const PlanOrigin* origin = plan.is_valid() ? nb::inst_ptr<Plan>(plan)->origin() : nullptr;
  cuda_ = std::make_unique<CudaCall>(leader.name, leader.object, origin, device, checks,
                                     /*has_new_results=*/out.is_valid() && out.is_none());
}

void Placement::NoteUint64Index(const char* name, nb::handle index) const {
  if (!uint64_indices_.is_valid()) uint64_indices_ = Build("{}");
  uint64_indices_[Text(name)] = index;
}

void Placement::RaiseWithTrueValues(const nb::python_error& error) const {
  const nb::object message =
      nb::module_::import_("skatter._uint64")
          .attr(Text("with_true_values"))(nb::str(error.value()), uint64_indices_);
  if (!message.is_none()) Raise(error.type().ptr(), "%S", message.ptr());
}

void Placement::IncrementVersions() const {
  for (nb::handle& tensor : written_) {
    if (tensor.is_valid()) IncrementVersion(std::exchange(tensor, nb::handle()));
  }
}

void Placement::Copy(const DLTensor& from, const DLTensor& to) const {
  int32_t axes[SKATTER_MAX_RANK];
  std::iota(axes, axes + from.ndim, 0);
  const skatter_transpose_options identity = {
      .struct_size = sizeof(identity), .perm = axes, .perm_length = from.ndim};
  Run(skatter_transpose_workspace, skatter_transpose, &from, &identity, &to);
}

}  // namespace skatter::python
