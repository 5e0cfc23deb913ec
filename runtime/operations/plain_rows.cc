#include "runtime/operations/plain_rows.h"

#include <cstring>
#include <optional>

#include "runtime/core/table.h"
#include "runtime/operations/context.h"

namespace skatter::internal {
namespace {

// Checks what Context::Run() would, and returns run(executor).
template <typename F>
bool RunPlainRows(Operation operation, const PlainRows& rows, bool writes_table, F run) {
  const auto span = [](const void* data, int64_t bytes) {
    return FootprintOf(nullptr, {kDLCPU, 0}, data, bytes);
  };
  const Footprint table = span(rows.table.data, rows.slots * rows.table.stride);
  const Footprint entries = span(rows.entries.data, rows.count * rows.entries.stride);
  const Footprint index = span(rows.index.data, rows.count * SizeOf(rows.index.dtype()));
  const Request request = {operation, rows.dtype};
  Context context;
  if (!AreApart(table, entries) || !AreApart(index, writes_table ? table : entries) ||
      !context.Read(nullptr).ok() || !context.AdmitOnCpu(request).ok()) {
    return false;
  }
  if (Trace* trace = context.BeginTrace(request)) {
    const int64_t shapes[2][2] = {{rows.slots, rows.width}, {rows.count, rows.width}};
    trace->NoteArgument(writes_table ? "target" : "data", shapes[0], 2);
    trace->NoteArgument("index", shapes[1], 1);
    trace->NoteArgument(writes_table ? "updates" : "out", shapes[1], 2);
  }
  if (!run(context.ExecutorWithoutWorkspace())) return false;
  context.EndTrace({});
  return true;
}

}  // namespace

bool AreFew(const PlainRows& rows) { return cpu::Executor::AreFew(rows); }

bool GatherPlainRows(const PlainRows& rows) {
  return RunPlainRows(Operation::kGather, rows, /*writes_table=*/false,
                      [&](cpu::Executor executor) { return executor.GatherIfFew(rows); });
}

bool ScatterPlainRows(int32_t reduce, const PlainRows& rows, const void* target) {
  const std::optional<Op> op = OpOfScatter(reduce);
  const auto copy_target = [&] {
    if (target != rows.table.data) {
      std::memcpy(rows.table.data, target, rows.slots * rows.table.stride);
    }
  };
  return op.has_value() && RunPlainRows(ScatterOperation(*op), rows, /*writes_table=*/true,
                                        [&](cpu::Executor executor) {
                                          return executor.ScatterIfFew(*op, rows, copy_target);
                                        });
}

}  // namespace skatter::internal
