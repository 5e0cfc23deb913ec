#include "tests/support/plan.h"

#include "gtest/gtest.h"

namespace skatter::test {

std::unique_ptr<GuardedBuffer> MakeWorkspace(size_t bytes, Edge edge) {
  auto buffer = std::make_unique<GuardedBuffer>(bytes, edge, SKATTER_WORKSPACE_ALIGNMENT);
  buffer->Poison();
  return buffer;
}

Plan::Plan(const Array& ids, int64_t num_segments, const skatter_plan_options& options,
           int64_t num_threads) {
  skatter_context context = {.struct_size = sizeof(context), .num_threads = num_threads};
  size_t storage_bytes = 0;
  status_ = skatter_plan_workspace(&context, ids.tensor(), num_segments, &options, &storage_bytes,
                                   &context.workspace_bytes);
  if (status_.code != SKATTER_OK) return;

  storage_ = MakeWorkspace(storage_bytes);
  const auto workspace = MakeWorkspace(context.workspace_bytes);
  context.workspace = workspace->data();
  status_ = skatter_plan_build(&context, ids.tensor(), num_segments, &options, storage_->data(),
                               storage_bytes, &plan_);
  EXPECT_TRUE(workspace->SlackIsPoisoned());
  EXPECT_TRUE(storage_->SlackIsPoisoned());
  if (status_.code != SKATTER_OK) {
    EXPECT_TRUE(IsPoisoned(storage_->pages())) << "a failed build wrote to the plan's storage";
  }
  storage_->MakeReadOnly();
}

}  // namespace skatter::test
