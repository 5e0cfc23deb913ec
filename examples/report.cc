#include "examples/report.h"

#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "benchmarks/memcpy.h"
#include "examples/features.h"
#include "examples/graph.h"
#include "skatter.hpp"

namespace examples {

double Timer::MedianSeconds() const {
  auto sorted = samples_;
  std::ranges::sort(sorted);
  return sorted[sorted.size() / 2].count();
}

absl::Status PrintReport(const Graph& graph, const Report& report) {
  const absl::StatusOr<absl::string_view> isa = skatter::Isa();
  if (!isa.ok()) return isa.status();
  const absl::StatusOr<int64_t> threads = skatter::GetNumThreads();
  if (!threads.ok()) return threads.status();

  const int64_t bytes = 2 * graph.num_nodes() * kNumFeatures * int64_t{sizeof(float)} +
                        (graph.num_nodes() + 1 + graph.num_edges()) * int64_t{sizeof(int32_t)};
  const double megabytes = static_cast<double>(bytes) / 1e6;
  const auto print_speed = [&](absl::string_view name, double seconds) {
    absl::PrintF("%-9s %.3f ms, %.1f GB/s\n", name, seconds * 1e3, megabytes / 1e3 / seconds);
  };

  absl::PrintF("graph     %d nodes, %d edges, largest in-degree %d\n", graph.num_nodes(),
               graph.num_edges(), graph.MaxInDegree());
  absl::PrintF("work      %d rounds over %d float32 features\n", report.rounds, kNumFeatures);
  absl::PrintF("isa       %s\n", *isa);
  absl::PrintF("threads   %d\n", *threads);
  print_speed("mean", report.mean.MedianSeconds());
  print_speed("max", report.max.MedianSeconds());
  print_speed("memcpy", MemcpySeconds(bytes, *threads));
  absl::PrintF("checksum  %016x\n", report.checksum);
  absl::PrintF(
      "\nTimes are medians per call. GB/s counts the graph, the features and the output once each\n"
      "(%.1f MB), though a node's features are read again for each of its edges. memcpy reads and\n"
      "writes as many bytes in all, on as many threads.\n",
      megabytes);
  return absl::OkStatus();
}

}  // namespace examples
