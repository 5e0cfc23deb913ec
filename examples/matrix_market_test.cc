#include "examples/matrix_market.h"

#include <cstdint>
#include <sstream>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "examples/graph.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace examples {
namespace {

using ::testing::StartsWith;

constexpr int64_t kMaxNodes = 1000;

// The edges as "target<source", counted from 1 like the file's, or the error.
std::string Describe(const absl::StatusOr<Graph>& graph) {
  if (!graph.ok()) return std::string(graph.status().message());
  std::string text = absl::StrCat(graph->num_nodes(), " nodes");
  for (int64_t node = 0; node < graph->num_nodes(); ++node) {
    for (int32_t edge = graph->offsets[node]; edge < graph->offsets[node + 1]; ++edge) {
      absl::StrAppend(&text, " ", node + 1, "<", graph->sources[edge] + 1);
    }
  }
  return text;
}

std::string Parse(const std::string& text) {
  std::istringstream in(text);
  return Describe(ParseMatrixMarket(in, "g.mtx", kMaxNodes));
}

std::string Parse(const std::string& kind, const std::string& body) {
  return Parse("%%MatrixMarket matrix coordinate " + kind + "\n" + body);
}

TEST(MatrixMarket, ReadsEveryField) {
  const std::string expected = "3 nodes 1<3 2<1";
  EXPECT_EQ(Parse("pattern general", "3 3 2\n2 1\n1 3\n"), expected);
  EXPECT_EQ(Parse("integer general", "3 3 2\n2 1 -7\n1 3 0\n"), expected);
  EXPECT_EQ(Parse("real general", "3 3 2\n2 1 +1.5E+300\n1 3 -.5\n"), expected);
  EXPECT_EQ(Parse("unsigned-integer general", "3 3 2\n2 1 18446744073709551615\n1 3 0\n"),
            expected);
  EXPECT_EQ(Parse("double general", "3 3 2\n2 1 1.5\n1 3 2e-3\n"), expected);
  EXPECT_EQ(Parse("complex general", "3 3 2\n2 1 1 -1\n1 3 0.5 inf\n"), expected);
}

TEST(MatrixMarket, MirrorsAllButTheDiagonal) {
  EXPECT_EQ(Parse("pattern symmetric", "3 3 2\n3 1\n2 2\n"), "3 nodes 1<3 2<2 3<1");
  EXPECT_EQ(Parse("pattern symmetric", "3 3 2\n1 3\n2 2\n"), "3 nodes 1<3 2<2 3<1");
  EXPECT_EQ(Parse("complex hermitian", "3 3 2\n3 1 1 1\n2 2 1 0\n"), "3 nodes 1<3 2<2 3<1");
  EXPECT_EQ(Parse("real skew-symmetric", "3 3 1\n3 1 1\n"), "3 nodes 1<3 3<1");
}

TEST(MatrixMarket, ReadsGraphsWithNoEdges) {
  EXPECT_EQ(Parse("real general", "2 2 0\n"), "2 nodes");
  EXPECT_EQ(Parse("real general", "0 0 0\n"), "0 nodes");
}

TEST(MatrixMarket, IgnoresHowTheTextWasSaved) {
  for (const char* text : {
           "%%MatrixMarket matrix coordinate real general\r\n2 2 1\r\n2 1 1\r\n",
           "\xef\xbb\xbf%%MatrixMarket matrix coordinate real general\n2 2 1\n2 1 1\n",
           "\n%%MatrixMarket matrix coordinate real general\n\n2 2 1\n \t\n2 1 1\n\n",
           "%%MatrixMarket matrix coordinate real general\n%\n2 2 1\n % a\n2 1 1 % b\n% c",
           "%%MatrixMarket\tmatrix  coordinate real general \n  2\t2  1\n\t2\t1\t1\t\n",
           "%MatrixMarket matrix coordinate pattern general \n2 2 1\n2 1\n",
           "%%matrixmarket MATRIX Coordinate REAL General\n2 2 1\n2 1 1\n",
           "%%MatrixMarket matrix coordinate pattern general\n2 2 1\n2 1",
       }) {
    EXPECT_EQ(Parse(text), "2 nodes 2<1") << text;
  }
}

TEST(MatrixMarket, ExplainsABadBanner) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "g.mtx:1: the file is empty"},
      {"\x1f\x8b\x08", "g.mtx:1: this is gzip data"},
      {"%%MatrixMarket matrix coordinate real general\r1 1 0\r", "g.mtx:1: lines end in a bare CR"},
      {std::string(2 << 20, '\0'), "g.mtx:1: the line is too long"},
      {"35\t1033\n", "g.mtx:1: expected '%%MatrixMarket matrix coordinate FIELD SYMMETRY'"},
      {"%%MatrixMarket matrix coordinate real\n", "g.mtx:1: expected '%%MatrixMarket"},
      {"%%MatrixMarket vector coordinate real general\n", "g.mtx:1: expected '%%MatrixMarket"},
      {"%%MatrixMarket matrix array real general\n", "g.mtx:1: this is a dense array"},
      {"%%MatrixMarket matrix sparse real general\n", "g.mtx:1: format 'sparse' is not"},
      {"%%MatrixMarket matrix coordinate bool general\n", "g.mtx:1: field 'bool' is not"},
      {"%%MatrixMarket matrix coordinate real upper\n", "g.mtx:1: symmetry 'upper' is not"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(Parse(text), StartsWith(message));
}

TEST(MatrixMarket, ExplainsABadSizeOrEntry) {
  const std::pair<std::string, std::string> cases[] = {
      {"% only this\n", "g.mtx:2: the file ends before the line 'rows columns entries'"},
      {"3 3\n", "g.mtx:2: expected 'rows columns entries', found '3 3'"},
      {"-3 -3 1\n", "g.mtx:2: row count '-3' is not an integer from 0 to 2147483647"},
      {"3 4 1\n", "g.mtx:2: the matrix is 3 x 4, but a graph's is square"},
      {"2000000000 2000000000 1\n", "g.mtx:2: 2000000000 nodes do not fit in memory"},
      {"3 3 99999999999999999999\n", "g.mtx:2: entry count '99999999999999999999' is not"},
      {"3 3 2000000000\n1 1 1\n", "g.mtx:3: the file ends after 1 of its 2000000000 entries"},
      {"3 3 1\n1 1 1\n\n2 2 1\n", "g.mtx:5: more entries than the 1 on the size line"},
      {"3 3 1\n1 4 1\n", "g.mtx:3: column '4' is not an integer from 1 to 3"},
      {"3 3 1\n0 1 1\n", "g.mtx:3: row '0' is not an integer from 1 to 3; Matrix Market counts"},
      {"3 3 1\n1.5 1 1\n", "g.mtx:3: row '1.5' is not an integer"},
      {"3 3 1\n1 1\n", "g.mtx:3: expected 'row column value' in this real matrix, found '1 1'"},
      {"3 3 1\n1 1 1 1\n", "g.mtx:3: expected 'row column value'"},
      {"3 3 1\n1 1 \x1b[0m\n", "g.mtx:3: value '\\x1b[0m' is not a number"},
      {"3 3 1\n1 1 1\n" + std::string(2 << 20, '\0'), "g.mtx:4: the line is too long"},
  };
  for (const auto& [body, message] : cases) {
    EXPECT_THAT(Parse("real general", body), StartsWith(message));
  }
}

TEST(MatrixMarket, ExplainsAPathThatIsNoFile) {
  EXPECT_EQ(Describe(ReadMatrixMarket("absent.mtx", kMaxNodes)),
            "absent.mtx: cannot open: No such file or directory");
  EXPECT_EQ(Describe(ReadMatrixMarket(".", kMaxNodes)), ".:1: cannot read: Is a directory");
}

}  // namespace
}  // namespace examples
