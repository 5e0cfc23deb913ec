// The C ABI's calls about the library itself.
#include "runtime/context.h"
#include "runtime/cpu/isa.h"
#include "runtime/cpu/threads.h"
#include "runtime/table.h"
#include "skatter.h"

using namespace skatter::internal;

skatter_status skatter_set_num_threads(int64_t num_threads) {
  return cpu::SetDefaultThreadCount(num_threads);
}

skatter_status skatter_get_num_threads(int64_t* num_threads) {
  SKATTER_TRY(CheckNotNull("num_threads", num_threads));
  return cpu::DefaultThreadCount(num_threads);
}

skatter_status skatter_isa(const char** name) {
  SKATTER_TRY(CheckNotNull("name", name));
  Isa isa;
  SKATTER_TRY(cpu::ActiveIsa(&isa));
  *name = Name(isa);
  return Status();
}

size_t skatter_num_kernels(void) { return kTable.size(); }

skatter_status skatter_kernel(size_t row, skatter_kernel_info* info) {
  SKATTER_TRY(CheckNotNull("info", info));
  if (row >= kTable.size()) {
    return Error(SKATTER_INDEX_OUT_OF_RANGE, "row is %zu, outside the valid range [0, %zu)", row,
                 kTable.size());
  }
  const Key& key = kTable[row].key;
  *info = {Name(key.family), Name(key.op),  Name(key.dtype),
           Name(key.device), Name(key.isa), kTable[row].name};
  return Status();
}
