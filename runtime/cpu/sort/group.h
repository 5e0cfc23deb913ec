// Conversions between ids and groups.
// runtime/cpu/executor.h says what each step does.
#ifndef SKATTER_RUNTIME_CPU_SORT_GROUP_H_
#define SKATTER_RUNTIME_CPU_SORT_GROUP_H_

#include <cstdint>
#include <optional>

#include "runtime/core/index.h"
#include "runtime/cpu/env.h"

namespace skatter::internal::cpu {

Groups Group(const Env& env, const Indices& ids, std::optional<ForGradient> use = {});
Groups GroupInto(const Env& env, const Indices& ids, int32_t* offsets, int32_t* order,
                 std::optional<ForGradient> use = {});
SparseGroups GroupSparsely(const Env& env, const Indices& ids, const Groups* planned,
                           std::optional<ForGradient> use = {});
Groups RemoveDropped(const Env& env, const Groups& groups, const Indices& rows);
void Iota(const Env& env, int32_t* values, int64_t count);

// In ungroup.cc.
Indices Ungroup(const Env& env, const Groups& groups, bool only_last = false);
Indices Renumber(const Env& env, const Indices& ids, const SparseGroups& sparse);
bool RepeatSlices(const Env& env, const Tensor& table, int axis, const Groups& groups,
                  const Tensor& out);
Groups OneGroup(const Env& env, int64_t entries);

}  // namespace skatter::internal::cpu

#endif  // SKATTER_RUNTIME_CPU_SORT_GROUP_H_
