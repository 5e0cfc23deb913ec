#include "runtime/operations/segments.h"

#include <cinttypes>

namespace skatter::internal {

Status Segments::Read(const Given& given, Purpose purpose) {
  policy_ = given.policy;
  entries_ = given.entries;
  SKATTER_TRY(CheckNumSegments(given.num_segments));
  SKATTER_TRY(ReadIndexArgument("ids", given.ids, purpose, &ids_));
  if (ids_.given() == (given.offsets != nullptr)) {
    return Error(SKATTER_INVALID_ARGUMENT, "exactly one of ids and offsets must be given");
  }

  if (ids_.given()) {
    if (ids_.size() != entries_) {
      return Error(SKATTER_INVALID_ARGUMENT, "ids has %" PRId64 " entries, but %s has %" PRId64,
                   ids_.size(), given.entries_from, entries_);
    }
    count_ = ids_.is_plan ? ids_.plan.groups.segments : given.num_segments;
  } else {
    SKATTER_TRY(ReadIndexTensor("offsets", given.offsets, purpose, &offsets_, kMaxEntries + 1));
    if (offsets_.size == 0) {
      return Error(SKATTER_INVALID_ARGUMENT,
                   "offsets is empty, but needs one value more than there are segments");
    }
    count_ = offsets_.size - 1;
  }

  if (given.num_segments != 0 && given.num_segments != count_) {
    return Error(SKATTER_INVALID_ARGUMENT,
                 "num_segments is %" PRId64 ", but %s has %" PRId64 " segments", given.num_segments,
                 ids_.is_plan ? "the plan in ids" : "offsets", count_);
  }
  return {};
}

}  // namespace skatter::internal
