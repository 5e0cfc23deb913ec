#include "tests/cuda/operations.h"

#include <stdexcept>
#include <string>

#include "tests/support/compare.h"

namespace skatter::test {
namespace {

TwinCall BindPrepared(const Operation& operation, Operands& operands,
                      const std::function<void(Operands&)>& prepare) {
  if (prepare) prepare(operands);
  return operation.bind(operands);
}

}  // namespace

std::span<const Operation> Operations() { return catalogue::kEntries<BindToTwins>; }

const Operation& OperationNamed(std::string_view name) {
  for (const Operation& operation : Operations()) {
    if (operation.name == name) return operation;
  }
  throw std::invalid_argument("the tests know no operation " + std::string(name));
}

Sample::Sample(const Operation& kind, const Extents& extents,
               const std::function<void(Operands&)>& prepare)
    : operation(kind), operands(extents), call(BindPrepared(kind, operands, prepare)) {
  call.twins.Allocate();
  call.twins.Upload();
}

void Sample::Draw(uint64_t seed) {
  operands.Draw(seed);
  call.twins.Upload();
}

testing::AssertionResult Sample::MatchesCpu() const {
  const testing::AssertionResult ran = IsOk(call.RunOnCpu());
  return ran ? call.twins.Download() : ran;
}

testing::AssertionResult Sample::Runs(const Caller& caller) const {
  const testing::AssertionResult ran = IsOk(caller.Finish(call.on_device(caller.context())));
  return ran ? MatchesCpu() : ran;
}

}  // namespace skatter::test
