// skatter's C++17 API. It is header-only over the C ABI in skatter.h, which documents each option,
// so it compiles against whichever Abseil the program already uses.
#ifndef SKATTER_HPP_
#define SKATTER_HPP_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "skatter/core.hpp"
#include "skatter/gather.hpp"
#include "skatter/gather_dot.hpp"
#include "skatter/index_backward.hpp"
#include "skatter/scatter.hpp"
#include "skatter/segment_reduce.hpp"
#include "skatter/softmax.hpp"
#include "skatter/transpose.hpp"
#include "skatter/unique.hpp"

namespace skatter {

inline absl::Status SetNumThreads(int64_t num_threads) {
  return detail::ToStatus(skatter_set_num_threads(num_threads));
}

inline absl::StatusOr<int64_t> GetNumThreads() {
  int64_t num_threads = 0;
  const skatter_status status = skatter_get_num_threads(&num_threads);
  return detail::ToStatusOr(status, num_threads);
}

// The instruction set in use.
inline absl::StatusOr<absl::string_view> Isa() {
  const char* name = "";
  const skatter_status status = skatter_isa(&name);
  return detail::ToStatusOr<absl::string_view>(status, name);
}

// The rows of the dispatch table.
inline std::vector<skatter_kernel_info> Kernels() {
  std::vector<skatter_kernel_info> rows(skatter_num_kernels());
  for (size_t row = 0; row < rows.size(); ++row) skatter_kernel(row, &rows[row]);
  return rows;
}

}  // namespace skatter

#endif  // SKATTER_HPP_
