// Runs a test on a chosen instruction set.
#ifndef SKATTER_TESTS_SUPPORT_ISA_H_
#define SKATTER_TESTS_SUPPORT_ISA_H_

#include <stdexcept>
#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "runtime/cpu/platform/isa.h"
#include "tests/support/effort.h"

namespace skatter::test {

using internal::Isa;

inline Isa IsaNamed(std::string_view name) {
  for (int i = 0; i < internal::kNumIsas; ++i) {
    if (Name(static_cast<Isa>(i)) == name) return static_cast<Isa>(i);
  }
  throw std::invalid_argument("the tests know no instruction set " + std::string(name));
}

// Selects `isa` for the rest of the process, or skips the test if the CPU lacks it.
inline void SelectIsaOrSkip(Isa isa) {
  if (isa > internal::cpu::BestIsa()) GTEST_SKIP() << "this CPU has no " << Name(isa);
  internal::cpu::SetIsaForTesting(isa);
}

// A fixture for TEST_P. Instantiate it with SKATTER_TEST_ON_EACH_ISA.
class IsaTest : public testing::TestWithParam<int> {
 public:
  static std::string ParamName(const testing::TestParamInfo<int>& info) {
    return std::string(Name(static_cast<Isa>(info.param)));
  }

 protected:
  void SetUp() override { SelectIsaOrSkip(static_cast<Isa>(GetParam())); }
};

#define SKATTER_TEST_ON_EACH_ISA(Suite) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Range<int>(0, effort.num_isas), IsaTest::ParamName)

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_ISA_H_
