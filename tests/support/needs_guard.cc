// Sits between the runtime and its table in every test, and fails the test if a call finds a kernel
// that a slice with that call alone would lack. Each job has a share on the calling thread.
#include <cstdio>
#include <cstring>
#include <optional>

#include "gtest/gtest.h"
#include "runtime/core/table.h"
#include "tests/support/checkpoint.h"
#include "tests/support/needs.h"

#define FIND_ROW "_ZN7skatter8internal7FindRowERKNS0_3KeyE"
#define CHECK_BUILT "_ZN7skatter8internal10CheckBuiltENS0_7RequestENS0_6DeviceENS0_3IsaE"

namespace skatter::test {

using namespace internal;

const Row* RealFindRow(const Key& key) asm("__real_" FIND_ROW);
const Row* GuardedFindRow(const Key& key) asm("__wrap_" FIND_ROW);
Status RealCheckBuilt(Request request, Device device, Isa isa) asm("__real_" CHECK_BUILT);
Status GuardedCheckBuilt(Request request, Device device, Isa isa) asm("__wrap_" CHECK_BUILT);

static thread_local std::optional<Request> current;

Status GuardedCheckBuilt(Request request, Device device, Isa isa) {
  current = request;
  return RealCheckBuilt(request, device, isa);
}

const Row* GuardedFindRow(const Key& key) {
  Checkpoint();
  const Row* row = RealFindRow(key);
  if (row == nullptr || !current.has_value()) return row;
  char kernel[80];
  std::snprintf(kernel, sizeof(kernel), " %s:%s:%s:%s ", Name(key.device), Name(key.family),
                Name(key.op), Name(key.dtype));
  const auto [operation, dtype] = *current;
  if (std::strstr(kNeeds[static_cast<int>(operation)][static_cast<int>(dtype)], kernel) ==
      nullptr) {
    ADD_FAILURE() << "generators/operations.bzl lacks" << kernel << "for " << Name(operation)
                  << " of " << Name(dtype);
  }
  return row;
}

}  // namespace skatter::test
