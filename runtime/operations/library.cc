// The C ABI's calls about the library itself.
#include "runtime/core/table.h"
#include "runtime/cpu/parallel/thread_count.h"
#include "runtime/cpu/platform/isa.h"
#include "runtime/operations/context.h"
#include "skatter.h"

using namespace skatter::internal;

static std::span<const Row> RowsOf(Device device) {
  const Table* table = TableOf(device);
  return table != nullptr ? table->rows : std::span<const Row>();
}

skatter_status skatter_set_num_threads(int64_t num_threads) {
  return cpu::SetDefaultThreadCount(num_threads);
}

skatter_status skatter_get_num_threads(int64_t* num_threads) {
  SKATTER_TRY(CheckNotNull("num_threads", num_threads));
  return cpu::DefaultThreadCount(num_threads);
}

#define SKATTER_QUOTE(number) #number
#define SKATTER_TEXT(part) SKATTER_QUOTE(part)

const char* skatter_version(void) {
  return SKATTER_TEXT(SKATTER_VERSION_MAJOR) "." SKATTER_TEXT(
      SKATTER_VERSION_MINOR) "." SKATTER_TEXT(SKATTER_VERSION_PATCH);
}

skatter_status skatter_isa(const char** name) {
  SKATTER_TRY(CheckNotNull("name", name));
  Isa isa;
  SKATTER_TRY(cpu::ActiveIsa(&isa));
  const SetOf<Isa> built = TableOf(Device::kCpu)->isas;
  while (!built.Has(isa) && built.HasUpTo(isa)) isa = static_cast<Isa>(static_cast<int>(isa) - 1);
  *name = Name(isa);
  return Status();
}

size_t skatter_num_kernels(void) {
  return RowsOf(Device::kCpu).size() + RowsOf(Device::kCuda).size();
}

skatter_status skatter_kernel(size_t row, skatter_kernel_info* info) {
  SKATTER_TRY(CheckNotNull("info", info));
  if (row >= skatter_num_kernels()) {
    return Error(SKATTER_INDEX_OUT_OF_RANGE, "row is %zu, outside the valid range [0, %zu)", row,
                 skatter_num_kernels());
  }
  const std::span<const Row> cpu = RowsOf(Device::kCpu);
  const auto& [key, name, kernel] =
      row < cpu.size() ? cpu[row] : RowsOf(Device::kCuda)[row - cpu.size()];
  *info = {Name(key.family), Name(key.op), Name(key.dtype), Name(key.device), Name(key.isa), name};
  return Status();
}
