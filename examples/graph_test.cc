#include "examples/graph.h"

#include <algorithm>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace examples {
namespace {

using ::testing::ElementsAre;

TEST(GraphFromEdges, GroupsByTargetAndSortsSources) {
  const Graph graph = GraphFromEdges(4, {{3, 2}, {1, 0}, {0, 2}, {3, 2}});
  EXPECT_THAT(graph.offsets, ElementsAre(0, 1, 1, 4, 4));
  EXPECT_THAT(graph.sources, ElementsAre(1, 0, 3, 3));
  EXPECT_EQ(graph.MaxInDegree(), 3);
}

TEST(PowerLawGraph, GivesTheTopNodeItsShare) {
  const Graph graph = PowerLawGraph(1'000, 100'000);
  EXPECT_EQ(graph.num_nodes(), 1'000);
  EXPECT_EQ(graph.num_edges(), 100'000);
  EXPECT_EQ(std::ranges::min(graph.sources), 0);
  EXPECT_EQ(std::ranges::max(graph.sources), 999);
  constexpr double kSumOfWeights = 7.485;  // 1 + 1/2 + ... + 1/1000
  EXPECT_NEAR(graph.MaxInDegree(), 100'000 / kSumOfWeights, 500);
}

}  // namespace
}  // namespace examples
