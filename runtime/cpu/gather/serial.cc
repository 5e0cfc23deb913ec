#include "runtime/cpu/gather/serial.h"

#include "runtime/cpu/gather/choice.h"
#include "runtime/cpu/index/resolve.h"
#include "templates/cpu/gather/interface.h"

namespace skatter::internal::cpu {

bool GatherSerially(const Env& env, const PlainRows& rows) {
  const bool is_fastest = PrefersSerialGather(rows.count, rows.row_bytes());
  if (!PicksSerial(Method::kGatherSerial, Method::kGatherBands, is_fastest) ||
      !IsInRange(env, rows))
    return false;
  env.Note(Method::kGatherSerial);
  const bool is_element = rows.width == 1;
  const auto kernel = is_element ? env.Find<GatherKernel>(Op::kGather, MoveType(rows.dtype))
                                 : env.Find<GatherKernel>(Op::kGatherRows, DType::kUint8);
  kernel->run({.table = rows.table.data,
               .out = rows.entries.data,
               .slots = rows.index.data,
               .slots_per_repeat = 0,
               .wide = rows.index.wide,
               .last = rows.slots - 1,
               .last_is_dropped = false,
               .repeats = kOneStep,
               .entries = {rows.count, rows.table.stride, rows.entries.stride},
               .cell = {is_element ? 1 : rows.row_bytes(), 1, 1},
               .prefetch = rows.slots * rows.row_bytes() > kTuning.gather.unfetched_table_bytes,
               .stream = false});
  return true;
}

}  // namespace skatter::internal::cpu
