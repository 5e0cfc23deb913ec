// The catalogue's calls on the CPU, for the tests of what they all share: threads, memory and the
// caller's state.
#ifndef SKATTER_TESTS_SUPPORT_SAMPLES_H_
#define SKATTER_TESTS_SUPPORT_SAMPLES_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "skatter.h"
#include "tests/support/array.h"
#include "tests/support/random.h"

namespace skatter::test {

using Outputs = std::vector<Array>;

// It is large enough to be shared among threads. Many threads may run it at once.
struct Sample {
  Outputs NewOutputs() const;
  testing::AssertionResult IsRight(const skatter_status& status, const Outputs& outputs) const;
  // Runs it into new outputs.
  testing::AssertionResult Passes(const skatter_context& context) const;

  std::string name;
  // What it gave on one thread. Other tests hold that to the reference.
  Outputs expected;
  // It allocates only what the library does.
  std::function<skatter_status(const skatter_context*, const Outputs&)> run;
  std::vector<std::shared_ptr<const void>> owned = {};  // What its arguments point into.
};

// Making them starts no thread.
std::vector<Sample> Samples(Values values = Values::kLogits);

}  // namespace skatter::test

#endif  // SKATTER_TESTS_SUPPORT_SAMPLES_H_
