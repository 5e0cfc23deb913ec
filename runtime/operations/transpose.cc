#include <algorithm>
#include <cstdint>
#include <span>

#include "runtime/core/sized_struct.h"
#include "runtime/core/tensor.h"
#include "runtime/operations/entry_points.h"
#include "skatter.h"

namespace skatter::internal {
namespace {

// A transpose is a copy from a view of the data with its axes permuted.
class TransposeCall {
 public:
  struct Given {
    const DLTensor* data;
    const skatter_transpose_options* options;
    const DLTensor* out = nullptr;
  };

  Status Read(const Given& given, Purpose purpose) {
    SKATTER_TRY(ReadInputs(given.data, given.options, purpose));
    if (purpose == Purpose::kQuery) return {};
    return ReadOutput("out", given.out, view_, shape(), &out_);
  }

  Request request() const { return {Operation::kTranspose, view_.dtype}; }

  Operands operands() const { return {{out_.footprint}, {view_.footprint}}; }

  template <typename Executor>
  Status Steps(Executor& executor) const {
    executor.Copy(view_, out_, conjugate_);
    return {};
  }

  std::span<const int64_t> shape() const { return view_.shape(); }

 private:
  Status ReadInputs(const DLTensor* data, const skatter_transpose_options* given, Purpose purpose) {
    constexpr size_t kFirstSize = 24;
    skatter_transpose_options options;
    SKATTER_TRY(ReadSizedStruct("options", given, kFirstSize, &options,
                                offsetof(skatter_transpose_options, perm_length)));
    SKATTER_TRY(ReadMoved("data", data, purpose, &view_));
    if (options.conjugate != 0) SKATTER_TRY(ReadConjugate());
    if (options.perm != nullptr) return Permute(options.perm, options.perm_length);
    if (options.perm_length != 0) {
      return Error(SKATTER_INVALID_ARGUMENT, "perm is null, but perm_length is %d",
                   options.perm_length);
    }
    std::reverse(view_.extents, view_.extents + view_.rank);
    std::reverse(view_.strides, view_.strides + view_.rank);
    return {};
  }

  Status ReadConjugate() {
    conjugate_ = view_.element.code == kDLComplex || view_.element.code == kDLOpaqueHandle;
    if (!conjugate_ || !view_.opaque()) return {};
    return Error(SKATTER_INVALID_DTYPE, "data is %s, for which there is no conjugate",
                 DTypeText(view_.element).c_str());
  }

  Status Permute(const int32_t* perm, int32_t length) {
    const int rank = view_.rank;
    if (length != rank) {
      return Error(SKATTER_INVALID_ARGUMENT, "perm has length %d, but data has rank %d", length,
                   rank);
    }
    const Tensor data = view_;
    int axes[SKATTER_MAX_RANK];
    for (int i = 0; i < rank; ++i) {
      if (perm[i] < -rank || perm[i] >= rank) {
        return Error(SKATTER_INVALID_ARGUMENT,
                     "perm[%d] is %d, but data has rank %d, so it must be from %d to %d", i,
                     perm[i], rank, -rank, rank - 1);
      }
      axes[i] = perm[i] < 0 ? perm[i] + rank : perm[i];
      if (const int* first = std::find(axes, axes + i, axes[i]); first != axes + i) {
        return Error(SKATTER_INVALID_ARGUMENT,
                     "perm[%d] is %d, but perm[%td] already names axis %d", i, perm[i],
                     first - axes, axes[i]);
      }
      view_.extents[i] = data.extents[axes[i]];
      view_.strides[i] = data.strides[axes[i]];
    }
    return {};
  }

  Tensor view_;
  bool conjugate_ = false;
  Tensor out_;
};

}  // namespace
}  // namespace skatter::internal

using namespace skatter::internal;

skatter_status skatter_transpose_shape(const DLTensor* data,
                                       const skatter_transpose_options* options,
                                       skatter_shape* shape) {
  return ShapeOfCall<TransposeCall>({data, options}, shape);
}

skatter_status skatter_transpose_workspace(const skatter_context* context, const DLTensor* data,
                                           const skatter_transpose_options* options,
                                           size_t* bytes) {
  return MeasureCall<TransposeCall>(context, {data, options}, bytes);
}

skatter_status skatter_transpose(const skatter_context* context, const DLTensor* data,
                                 const skatter_transpose_options* options, const DLTensor* out) {
  return RunCall<TransposeCall>(context, {data, options, out});
}
