// Holds the dispatch table to the documented matrix, which is spelt out again here on purpose: the
// generated tests cannot notice a row that is missing from their own list.
#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/support/compare.h"
#include "tests/support/dtype.h"
#include "tests/support/isa.h"
#include "tests/support/reductions.h"

namespace skatter::test {
namespace {

std::vector<skatter_kernel_info> Rows() {
  std::vector<skatter_kernel_info> rows(skatter_num_kernels());
  for (size_t i = 0; i < rows.size(); ++i) EXPECT_TRUE(IsOk(skatter_kernel(i, &rows[i])));
  return rows;
}

std::set<std::string_view> FoldOps(DType dtype) {
  std::set<std::string_view> ops;
  for (const Reduction& reduction : kReductions) {
    if (reduction.use != Reduction::kScatter && reduction.takes(dtype)) ops.insert(reduction.name);
  }
  if (IsNumber(dtype)) ops.insert("sub");
  if (IsOrdered(dtype)) ops.insert({"argmin", "argmax"});
  if (MayWiden(SKATTER_REDUCE_SUM, dtype)) ops.insert({"wide_sum", "wide_mean"});
  return ops;
}

std::set<std::string_view> OpsInTable(std::string_view family, DType dtype, std::string_view isa,
                                      std::string_view device = "cpu") {
  std::set<std::string_view> ops;
  for (const skatter_kernel_info& row : Rows()) {
    if (row.family == family && row.dtype == dtype.name && row.isa == isa && row.device == device) {
      ops.insert(row.op);
    }
  }
  return ops;
}

TEST(Table, HasEachSegmentReductionOnEachInstructionSet) {
  for (int i = 0; i < internal::kNumIsas; ++i) {
    const std::string_view isa = Name(static_cast<Isa>(i));
    for (const DType dtype : kAllDTypes) {
      EXPECT_EQ(OpsInTable("fold", dtype, isa), FoldOps(dtype)) << dtype.name << " on " << isa;
    }
    for (const DType dtype : {kFloat32, kFloat64}) {
      EXPECT_TRUE(OpsInTable("fold_blocks", dtype, isa).contains("sum"))
          << dtype.name << " on " << isa;
    }
  }
}

TEST(Table, HasEachOtherOperationOnEachInstructionSet) {
  for (int i = 0; i < internal::kNumIsas; ++i) {
    const std::string_view isa = Name(static_cast<Isa>(i));
    for (const DType dtype : kAllDTypes) {
      SCOPED_TRACE(std::string(dtype.name) + " on " + std::string(isa));
      const auto has = [&](std::string_view family, std::string_view op) {
        return OpsInTable(family, dtype, isa).contains(op);
      };
      EXPECT_EQ(has("scatter_fold", "div"), dtype != kBool && !dtype.is_complex());
      EXPECT_EQ(has("sort_key", "sort_key"), !dtype.is_complex());
      for (const char* op : {"softmax", "log_softmax", "softmax_grad", "log_softmax_grad"}) {
        EXPECT_EQ(has("softmax", op), dtype.is_float()) << op;
      }
      for (const char* op :
           {"sum", "sub", "prod", "div", "min", "max", "mean", "logsumexp", "var", "std"}) {
        EXPECT_EQ(has("fold_grad", op), dtype.is_float()) << op;
      }
    }
    // Moves are keyed on the width of an element.
    for (const DType dtype : {kUint8, kUint16, kUint32, kUint64, kComplex128}) {
      EXPECT_TRUE(OpsInTable("scatter_fold", dtype, isa).contains("assign")) << dtype.name;
      EXPECT_TRUE(OpsInTable("gather", dtype, isa).contains("gather")) << dtype.name;
      EXPECT_TRUE(OpsInTable("transpose", dtype, isa).contains("transpose")) << dtype.name;
    }
  }
}

// The devices divide the work into families differently. On CUDA, any copy can conjugate.
TEST(Table, HasEachOperationOfTheCpuOnCuda) {
  for (const DType dtype : kAllDTypes) {
    SCOPED_TRACE(dtype.name);
    const auto cpu = [&](std::string_view family) {
      return OpsInTable(family, dtype, Name(Isa::kBaseline));
    };
    const auto cuda = [&](std::string_view family) {
      return OpsInTable(family, dtype, "baseline", "cuda");
    };
    std::set<std::string_view> folds = cpu("fold");
    if (cpu("scatter_fold").contains("div")) folds.insert("div");
    EXPECT_EQ(cuda("fold"), folds);
    EXPECT_EQ(cuda("softmax"), cpu("softmax"));
    EXPECT_EQ(cuda("fold_grad"), cpu("fold_grad"));
    EXPECT_EQ(cuda("unique").empty(), cpu("sort_key").empty());
    EXPECT_EQ(cuda("resolve").empty(), cpu("index_range").empty());
    EXPECT_EQ(cuda("coordinates").empty(), cpu("index_range").empty());
    EXPECT_EQ(cuda("gather").contains("gather"), cpu("gather").contains("gather"));
    EXPECT_EQ(cuda("gather").contains("assign"), cpu("scatter_fold").contains("assign"));
    EXPECT_EQ(cuda("copy").contains("transpose"), cpu("transpose").contains("transpose"));
  }
}

TEST(Table, HasNoNameTwice) {
  std::set<std::string_view> names;
  for (const skatter_kernel_info& row : Rows()) {
    EXPECT_TRUE(names.insert(row.name).second) << row.name;
  }
}

TEST(Table, RefusesARowPastItsEnd) {
  skatter_kernel_info info = {};
  const size_t end = skatter_num_kernels();
  EXPECT_TRUE(IsError(skatter_kernel(end, &info), SKATTER_INDEX_OUT_OF_RANGE,
                      {"row", std::to_string(end)}));
}

using SelectedIsa = IsaTest;
SKATTER_TEST_ON_EACH_ISA(SelectedIsa);

// Otherwise every per-variant test could be running the same kernel.
TEST_P(SelectedIsa, IsTheOneInUse) {
  const char* name = nullptr;
  ASSERT_TRUE(IsOk(skatter_isa(&name)));
  EXPECT_EQ(IsaNamed(name), static_cast<Isa>(GetParam()));
}

}  // namespace
}  // namespace skatter::test
