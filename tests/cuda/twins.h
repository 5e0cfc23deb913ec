// Twins on the device of a call's arguments on the host.
#ifndef SKATTER_TESTS_CUDA_TWINS_H_
#define SKATTER_TESTS_CUDA_TWINS_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/cuda/device.h"

namespace skatter::test {

// Until it is forgotten, `twin` stands for `host` and its copies.
void RememberPlan(const skatter_plan& host, const skatter_plan& twin, DeviceMemory storage);
void ForgetPlans();

class Twins {
 public:
  Twins() = default;
  Twins(Twins&&) noexcept = default;  // The twins stay where they are.

  // Each gives an argument's twin. Tensors that are added after the options are outputs, as they
  // are throughout the ABI. A twin has the host's address until Allocate().
  const DLTensor* Add(const DLTensor* host);
  skatter_index Add(skatter_index host);

  template <typename Options>
    requires(!std::is_same_v<Options, skatter_context>)
  const Options* Add(const Options* host) {
    const auto twin = host != nullptr ? std::make_shared<Options>(*host) : nullptr;
    if constexpr (requires { twin->ids; }) {
      if (twin) twin->ids = Add(host->ids);
      if (twin) twin->offsets = Add(host->offsets);
    }
    if constexpr (requires { twin->rows; }) {
      if (twin) twin->rows = Add(host->rows);
      if (twin) twin->weights = Add(host->weights);
      if (twin) twin->scale = Add(host->scale);
      if (twin) twin->bias = Add(host->bias);
    }
    options_.push_back(twin);
    return twin.get();
  }

  template <typename Other>
  Other Add(Other host) {
    return host;
  }

  // The workspace gets a twin that nothing has written.
  void AddWorkspace(skatter_context* context);

  // The tensors' twins, in the order that they were added. Tests may spoil them.
  std::vector<DLTensor*> tensors();

  // False if an argument was not on the CPU, or was a plan that has no twin.
  bool complete() const { return complete_; }

  // Gives each tensor, which must be well formed, an allocation that ends where it does. Those that
  // overlap share one, and all keep their alignment.
  void Allocate();

  // Copies the tensors to the device, with what lies between their elements.
  void Upload() const;

  // Copies the outputs back. They must have been what the host has, though any NaN counts as any
  // other. Inputs must be unchanged.
  testing::AssertionResult Download() const;

 private:
  struct Pair {
    DLTensor host;
    DLTensor twin;
    bool is_output;
  };

  std::deque<Pair> tensors_;
  std::vector<std::shared_ptr<void>> options_;
  skatter_context* context_ = nullptr;
  std::vector<DeviceMemory> memory_;
  bool complete_ = true;
};

// A call with this `pool` is not moved to the device.
inline char stay_on_cpu;

// One call of the ABI, bound to its arguments on the host and to their twins.
struct TwinCall {
  using Bound = std::function<skatter_status(const skatter_context*)>;

  TwinCall() = default;

  // `query` takes the first few of the call's arguments.
  template <typename... Args, typename... QueryArgs>
  TwinCall(skatter_status (*run)(const skatter_context*, Args...),
           skatter_status (*query)(const skatter_context*, QueryArgs...),
           std::type_identity_t<Args>... host) {
    const std::tuple<Args...> twin{twins.Add(host)...};
    on_host = [=](const skatter_context* context) { return run(context, host...); };
    on_device = [=](const skatter_context* context) {
      return std::apply(std::bind_front(run, context), twin);
    };
    measure = [=](size_t* bytes) {
      return [&]<size_t... kI>(std::index_sequence<kI...>) {
        return query(nullptr, std::get<kI>(twin)..., bytes);
      }(std::make_index_sequence<sizeof...(QueryArgs) - 1>());
    };
  }

  skatter_status RunOnCpu(skatter_context context = {}) const;
  // On the device. The query has to succeed.
  size_t WorkspaceBytes() const;

  Twins twins;
  Bound on_host;
  Bound on_device;
  std::function<skatter_status(size_t*)> measure;
};

testing::AssertionResult SameStatus(const skatter_status& device, const skatter_status& cpu);

}  // namespace skatter::test

#endif  // SKATTER_TESTS_CUDA_TWINS_H_
