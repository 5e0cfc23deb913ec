// A skatter_plan with its storage.
#ifndef SKATTER_TESTS_SUPPORT_PLAN_H_
#define SKATTER_TESTS_SUPPORT_PLAN_H_

#include <cstdint>
#include <memory>

#include "skatter.h"
#include "tests/support/array.h"
#include "tests/support/guarded_buffer.h"

namespace skatter::test {

// Poisoned memory that is aligned as a workspace or a plan's storage must be.
std::unique_ptr<GuardedBuffer> MakeWorkspace(size_t bytes, Edge edge = Edge::kEnd);

// Built in exactly the storage and workspace that the query asks for. The storage is read-only
// afterwards, since plans are immutable.
class Plan {
 public:
  Plan(const Array& ids, int64_t num_segments, const skatter_plan_options& options = {},
       int64_t num_threads = 1);

  const skatter_status& status() const { return status_; }
  const skatter_plan* get() const { return &plan_; }
  const skatter_plan* operator->() const { return &plan_; }

 private:
  skatter_status status_ = {};
  skatter_plan plan_ = {};
  std::unique_ptr<GuardedBuffer> storage_;
};

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_PLAN_H_
