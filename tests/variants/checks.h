// The check behind each row of the dispatch table: one function per kernel family. Each calls the
// C ABI with arguments that reach the row's kernel, and skips if the machine cannot run it.
#ifndef SKATTER_TESTS_VARIANTS_CHECKS_H_
#define SKATTER_TESTS_VARIANTS_CHECKS_H_

#include <string_view>

namespace skatter::test {

struct Variant {
  std::string_view op;
  std::string_view dtype;
  std::string_view device;
  std::string_view isa;
};

void CheckCoordinates(const Variant& variant);
void CheckCopy(const Variant& variant);
void CheckDot(const Variant& variant);
void CheckFold(const Variant& variant);
void CheckFoldBlocks(const Variant& variant);
void CheckFoldSub(const Variant& variant);  // For CheckFold(), since only scatter reaches it.
void CheckGather(const Variant& variant);
void CheckHeads(const Variant& variant);
void CheckLinearize(const Variant& variant);
void CheckFoldGrad(const Variant& variant);
void CheckPointwise(const Variant& variant);
void CheckPack(const Variant& variant);
void CheckIndexRange(const Variant& variant);
void CheckSortKey(const Variant& variant);
void CheckScatterFold(const Variant& variant);
void CheckFilter(const Variant& variant);
void CheckAccumulate(const Variant& variant);
void CheckAccumulateColumns(const Variant& variant);
void CheckTranspose(const Variant& variant);
void CheckTransposeTiles(const Variant& variant);
void CheckSoftmax(const Variant& variant);

}  // namespace skatter::test

#endif  // SKATTER_TESTS_VARIANTS_CHECKS_H_
