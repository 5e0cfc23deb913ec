#include "runtime/core/table.h"

namespace skatter::internal {

extern "C" const Table skatter_cpu_table;
extern "C" [[gnu::weak, gnu::visibility("hidden")]] const Table skatter_cuda_table;

const Table* TableOf(Device device) {
  return device == Device::kCpu ? &skatter_cpu_table : &skatter_cuda_table;
}

const Row* FindRow(const Key& key) {
  const Table* table = TableOf(key.device);
  if (table == nullptr) return nullptr;
  const int pair = key.Pair();
  const auto matches = [&](const Key& other) {
    return other.Pair() == pair && other.dtype == key.dtype;
  };
  int i = table->pages[table->directory.page_of[pair]][static_cast<int>(key.dtype)] - 1;
  while (i >= 0 && table->rows[i].key.isa > key.isa) {
    i = i > 0 && matches(table->rows[i - 1].key) ? i - 1 : -1;
  }
  return i >= 0 ? &table->rows[i] : nullptr;
}

Status CheckBuilt(Request request, Device device, Isa isa) {
  const Table* table = TableOf(device);
  if (table == nullptr) return {};  // cuda::DeviceScope says so, and names the argument.
  if (!table->calls[static_cast<int>(request.operation)].Has(request.dtype)) {
    return Error(SKATTER_NOT_BUILT,
                 "this build of skatter has no %s for %s on %s; add it to the ops, dtypes and "
                 "devices of the build",
                 Name(request.operation), Name(request.dtype), Name(device));
  }
  if (table->isas.HasUpTo(isa)) return {};
  return Error(SKATTER_NOT_BUILT,
               "this build of skatter has no %s for %s on %s, the best instruction set at hand; "
               "add it to the isas of the build",
               Name(request.operation), Name(request.dtype), Name(isa));
}

}  // namespace skatter::internal
