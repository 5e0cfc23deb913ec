// Reads a graph from a square matrix in Matrix Market's coordinate format.
//
// Entry (i, j) is an edge from node j to node i, so aggregating is a product with the matrix.
// Symmetric, skew-symmetric and Hermitian matrices get the mirror image of each entry off the
// diagonal. Values must be numbers, and are otherwise ignored.
#ifndef SKATTER_EXAMPLES_MATRIX_MARKET_H_
#define SKATTER_EXAMPLES_MATRIX_MARKET_H_

#include <cstdint>
#include <istream>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "examples/graph.h"

namespace examples {

// An error reads "name:line: cause". A matrix with more than `max_nodes` rows, the most that the
// caller has memory for, is refused before anything is allocated for it.
absl::StatusOr<Graph> ParseMatrixMarket(std::istream& in, absl::string_view name,
                                        int64_t max_nodes);

absl::StatusOr<Graph> ReadMatrixMarket(const std::string& path, int64_t max_nodes);

}  // namespace examples

#endif  // SKATTER_EXAMPLES_MATRIX_MARKET_H_
