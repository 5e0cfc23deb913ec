// Times the aggregations, and prints how they compare with memcpy.
#ifndef SKATTER_EXAMPLES_REPORT_H_
#define SKATTER_EXAMPLES_REPORT_H_

#include <chrono>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "examples/graph.h"

namespace examples {

class Timer {
 public:
  template <typename Call>
  absl::Status Time(const Call& call) {
    const auto start = std::chrono::steady_clock::now();
    absl::Status status = call();
    samples_.emplace_back(std::chrono::steady_clock::now() - start);
    return status;
  }

  double MedianSeconds() const;

 private:
  std::vector<std::chrono::duration<double>> samples_;
};

struct Report {
  int rounds = 0;
  Timer mean = {};
  Timer max = {};
  uint64_t checksum = 0;
};

absl::Status PrintReport(const Graph& graph, const Report& report);

}  // namespace examples

#endif  // SKATTER_EXAMPLES_REPORT_H_
