// Makes one call for benchmarks/work.py to count: work CALL ENTRIES SLOTS WIDTH THREADS.
#include <cstdint>
#include <cstdio>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "skatter.h"

namespace {

// With no pool, no waiting thread adds instructions.
void OneAfterAnother(void* /*pool*/, int32_t count, skatter_task task, void* closure) {
  for (int32_t i = 0; i < count; ++i) task(closure, i);
}

DLTensor Tensor(void* data, DLDataType dtype, int32_t rank, int64_t* shape) {
  return {data, {kDLCPU, 0}, rank, dtype, shape, nullptr, 0};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 6) return 2;
  const std::string_view call = argv[1];
  int64_t of_entries[] = {std::stol(argv[2]), std::stol(argv[4])};
  int64_t of_slots[] = {std::stol(argv[3]), of_entries[1]};

  // NOLINTNEXTLINE(bugprone-random-generator-seed): every thread count must get the same input.
  std::mt19937 random(0);
  std::vector<int64_t> ids(of_entries[0]);
  for (int64_t& id : ids) id = static_cast<int64_t>(random() % of_slots[0]);
  std::vector<float> values(of_entries[0] * of_entries[1]);
  for (float& value : values) value = static_cast<float>(random() % 1000);
  std::vector<float> gradients = values;
  std::vector<float> results(of_slots[0] * of_slots[1]);

  constexpr DLDataType kFloat = {kDLFloat, 32, 1};
  const DLTensor index = Tensor(ids.data(), {kDLInt, 64, 1}, 1, of_entries);
  const DLTensor data = Tensor(values.data(), kFloat, 2, of_entries);
  const DLTensor grad_data = Tensor(gradients.data(), kFloat, 2, of_entries);
  const DLTensor table = Tensor(results.data(), kFloat, 2, of_slots);

  skatter_context context = {};
  context.parallel_for = OneAfterAnother;
  context.num_threads = std::stol(argv[5]);
  skatter_scatter_options scatter = {};
  skatter_segment_reduce_options segments = {};
  scatter.reduce = segments.reduce = call.starts_with("sum")   ? SKATTER_REDUCE_SUM
                                     : call.starts_with("max") ? SKATTER_REDUCE_MAX
                                                               : SKATTER_REDUCE_ASSIGN;
  segments.ids.tensor = &index;
  segments.num_segments = of_slots[0];
  const skatter_status status =
      call.ends_with("backward")
          ? skatter_segment_reduce_backward(&context, &table, &data, &segments, SKATTER_RULE_EXACT,
                                            &grad_data, nullptr)
      : call.ends_with("by ids")
          ? skatter_segment_reduce(&context, &data, &segments, &table, nullptr)
          : skatter_scatter(&context, &table, segments.ids, &data, &scatter, &table);
  std::fputs(status.message, stderr);
  return status.code == SKATTER_OK ? 0 : 1;
}
