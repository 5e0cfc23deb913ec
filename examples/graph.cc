#include "examples/graph.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "examples/random.h"

namespace examples {

int64_t Graph::MaxInDegree() const {
  int32_t degree = 0;
  for (int64_t n = 0; n < num_nodes(); ++n) degree = std::max(degree, offsets[n + 1] - offsets[n]);
  return degree;
}

Graph GraphFromEdges(int32_t num_nodes, absl::Span<const Edge> edges) {
  std::vector<int32_t> offsets(int64_t{num_nodes} + 1);
  for (const Edge& edge : edges) ++offsets[edge.target];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());

  // Each offset starts at the end of its row, and moves back to the start as the row fills.
  std::vector<int32_t> sources(edges.size());
  for (const Edge& edge : edges) sources[--offsets[edge.target]] = edge.source;
  for (int32_t n = 0; n < num_nodes; ++n) {
    std::sort(sources.begin() + offsets[n], sources.begin() + offsets[n + 1]);
  }
  return {std::move(offsets), std::move(sources)};
}

Graph PowerLawGraph(int32_t num_nodes, int32_t num_edges) {
  Random random(/*seed=*/1);

  // Integer weights leave nothing to a maths library. The shuffle spreads the hubs out.
  std::vector<int64_t> weights(num_nodes);
  for (int32_t n = 0; n < num_nodes; ++n) {
    weights[n] = (int64_t{1} << 40) / (n + 1);
    std::swap(weights[n], weights[random.Below(n + 1)]);
  }
  std::partial_sum(weights.begin(), weights.end(), weights.begin());

  std::vector<Edge> edges(num_edges);
  for (Edge& edge : edges) {
    edge.source = random.Below(num_nodes);
    const auto target = std::ranges::upper_bound(weights, random.Below(weights.back()));
    edge.target = static_cast<int32_t>(target - weights.begin());
  }
  return GraphFromEdges(num_nodes, edges);
}

}  // namespace examples
