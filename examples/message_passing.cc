// The inner loop of a graph neural network: in each round, every node takes the mean and the
// maximum of its neighbours' features, and updates its own from them.

#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <iostream>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "examples/features.h"
#include "examples/graph.h"
#include "examples/matrix_market.h"
#include "examples/report.h"
#include "skatter.hpp"

namespace examples {
namespace {

constexpr absl::string_view kUsage = R"(usage: message_passing [FILE.mtx]

Runs rounds of mean and max neighbour aggregation over a graph, and prints their speed and a
checksum of the results. FILE.mtx is a square matrix in Matrix Market's coordinate format, whose
entry (i, j) is an edge from j to i. Without it, a power-law graph of 2M edges is generated.

SKATTER_ISA=baseline and SKATTER_NUM_THREADS=N change the speed, never the checksum.
)";

constexpr int kRounds = 5;

// One call gathers and reduces, with no edges x features temporary in between. `offsets` cuts the
// edges into one segment per node, and `rows` names the row of `features` that each edge carries.
// A node with no neighbours gets 0. A bad index gives an error, and leaves `out` as it was.
absl::Status Aggregate(const Graph& graph, const Features& features, skatter::Reduce reduce,
                       Features& out) {
  const skatter::Shape shape = {graph.num_nodes(), kNumFeatures};
  return skatter::SegmentReduce({features, shape},
                                {.offsets = graph.offsets, .reduce = reduce, .rows = graph.sources},
                                {out, shape});
}

absl::Status PassMessages(const Graph& graph, Report& report) {
  Features features = RandomFeatures(graph.num_nodes());
  Features mean(features.size());
  Features max(features.size());
  Checksum checksum;

  for (int round = 0; round < report.rounds; ++round) {
    absl::Status status =
        report.mean.Time([&] { return Aggregate(graph, features, skatter::Reduce::kMean, mean); });
    status.Update(
        report.max.Time([&] { return Aggregate(graph, features, skatter::Reduce::kMax, max); }));
    if (!status.ok()) return status;
    checksum.Add(mean);
    checksum.Add(max);

    // A network would apply a learned layer here. Each node keeps a share of its own features,
    // since averaging alone makes them all alike.
    for (size_t i = 0; i < features.size(); ++i) {
      features[i] = (features[i] + max[i] - mean[i]) / 2;
    }
  }
  report.checksum = checksum.value();
  return absl::OkStatus();
}

// The most nodes whose three arrays of features fit in half of the machine's memory.
int64_t MaxNodes() {
  const int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return memory / 2 / (3 * kNumFeatures * int64_t{sizeof(float)});
}

absl::Status Run(const char* path) {
  const absl::StatusOr<Graph> graph =
      path != nullptr ? ReadMatrixMarket(path, MaxNodes())
                      : PowerLawGraph(/*num_nodes=*/200'000, /*num_edges=*/2'000'000);
  if (!graph.ok()) return graph.status();

  Report report = {.rounds = kRounds};
  const absl::Status status = PassMessages(*graph, report);
  return status.ok() ? PrintReport(*graph, report) : status;
}

}  // namespace
}  // namespace examples

int main(int argc, char** argv) try {
  const absl::string_view argument = argc > 1 ? argv[1] : "";
  if (argument == "--help" || argument == "-h") {
    std::cout << examples::kUsage;
    return EXIT_SUCCESS;
  }
  if (argc > 2 || argument.starts_with('-')) {
    std::cerr << examples::kUsage;
    return EXIT_FAILURE;
  }
  // `bazel run` starts a program in its own folder, but a relative path means the user's.
  if (const char* folder = std::getenv("BUILD_WORKING_DIRECTORY")) {
    std::filesystem::current_path(folder);
  }

  const absl::Status status = examples::Run(argv[1]);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << "message_passing: " << error.what() << '\n';
  return EXIT_FAILURE;
}
