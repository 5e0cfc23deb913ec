// A directed graph in the form that skatter aggregates over.
#ifndef SKATTER_EXAMPLES_GRAPH_H_
#define SKATTER_EXAMPLES_GRAPH_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace examples {

struct Edge {
  int32_t source;
  int32_t target;
};

// Compressed sparse rows: node n hears from sources[offsets[n]] up to sources[offsets[n + 1]].
struct Graph {
  int64_t num_nodes() const { return std::ssize(offsets) - 1; }
  int64_t num_edges() const { return std::ssize(sources); }
  int64_t MaxInDegree() const;

  std::vector<int32_t> offsets;
  std::vector<int32_t> sources;
};

// Sorts each node's sources, so the order of `edges` does not matter. Repeated edges are kept.
Graph GraphFromEdges(int32_t num_nodes, absl::Span<const Edge> edges);

// A random graph whose r-th most popular node gets a share of the edges in proportion to 1/r. It is
// the same on every run and every standard library.
Graph PowerLawGraph(int32_t num_nodes, int32_t num_edges);

}  // namespace examples

#endif  // SKATTER_EXAMPLES_GRAPH_H_
