#include "examples/matrix_market.h"

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <istream>
#include <limits>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "examples/graph.h"

namespace examples {
namespace {

constexpr int64_t kMaxCount = std::numeric_limits<int32_t>::max();

// The format allows 1,024. A bound keeps a file that is not text from being read whole.
constexpr std::streamsize kMaxLineLength = 1 << 20;

struct Field {
  absl::string_view name;
  size_t words;
  absl::string_view layout;
};

constexpr Field kFields[] = {
    {"pattern", 2, "row column"},
    {"integer", 3, "row column value"},
    {"real", 3, "row column value"},
    {"complex", 4, "row column real imaginary"},
    // These are not in the standard, but SciPy and others write them.
    {"unsigned-integer", 3, "row column value"},
    {"double", 3, "row column value"},
};

constexpr absl::string_view kSymmetries[] = {"general", "symmetric", "skew-symmetric", "hermitian"};

// Makes text from the file safe to print.
std::string Quote(absl::string_view text) {
  constexpr size_t kMaxLength = 60;
  return absl::StrCat("'", absl::CHexEscape(text.substr(0, kMaxLength)),
                      text.size() > kMaxLength ? "...'" : "'");
}

// Each step returns false once it has set the error.
class Parser {
 public:
  Parser(std::istream& in, absl::string_view name, int64_t max_nodes)
      : in_(in), name_(name), max_nodes_(std::min(max_nodes, kMaxCount)) {}

  absl::StatusOr<Graph> Parse() {
    if (!ParseBanner() || !ParseSize() || !ParseEntries()) return error_;
    return GraphFromEdges(static_cast<int32_t>(num_nodes_), edges_);
  }

 private:
  bool ParseBanner() {
    if (!NextLine()) return Fail("the file is empty");
    if (line_.starts_with("\x1f\x8b")) return Fail("this is gzip data; unpack it first");
    if (absl::StrContains(line_, '\r')) return Fail("lines end in a bare CR; convert them to LF");

    const std::string banner = absl::AsciiStrToLower(line_);
    const std::vector<absl::string_view> words = Split(banner);
    // Network Repository's files start with one percent sign.
    if (words.size() != 5 || (words[0] != "%%matrixmarket" && words[0] != "%matrixmarket") ||
        words[1] != "matrix") {
      return Fail("expected '%%MatrixMarket matrix coordinate FIELD SYMMETRY', found ",
                  Quote(line_));
    }
    if (words[2] == "array") return Fail("this is a dense array; save it in coordinate format");
    if (words[2] != "coordinate") return Fail("format ", Quote(words[2]), " is not coordinate");

    field_ = std::ranges::find(kFields, words[3], &Field::name);
    if (field_ == std::end(kFields)) {
      return Fail("field ", Quote(words[3]), " is not real, integer, complex or pattern");
    }
    if (std::ranges::find(kSymmetries, words[4]) == std::end(kSymmetries)) {
      return Fail("symmetry ", Quote(words[4]),
                  " is not general, symmetric, skew-symmetric or hermitian");
    }
    mirrored_ = words[4] != "general";
    return true;
  }

  bool ParseSize() {
    if (!NextDataLine()) return Fail("the file ends before the line 'rows columns entries'");
    const std::vector<absl::string_view> words = Split(line_);
    if (words.size() != 3) return Fail("expected 'rows columns entries', found ", Quote(line_));

    int64_t num_columns = 0;
    if (!ParseInteger("row count", words[0], 0, kMaxCount, num_nodes_) ||
        !ParseInteger("column count", words[1], 0, kMaxCount, num_columns) ||
        !ParseInteger("entry count", words[2], 0, kMaxCount, num_entries_)) {
      return false;
    }
    if (num_nodes_ != num_columns) {
      return Fail("the matrix is ", num_nodes_, " x ", num_columns, ", but a graph's is square");
    }
    if (num_nodes_ > max_nodes_) {
      return Fail(num_nodes_, " nodes do not fit in memory, which has room for ", max_nodes_);
    }
    return true;
  }

  // The edges grow with what the file holds, never with what it claims.
  bool ParseEntries() {
    for (int64_t entry = 0; entry < num_entries_; ++entry) {
      if (!NextDataLine()) {
        return Fail("the file ends after ", entry, " of its ", num_entries_, " entries");
      }
      if (!ParseEntry()) return false;
    }
    if (NextDataLine()) return Fail("more entries than the ", num_entries_, " on the size line");
    return error_.ok();
  }

  bool ParseEntry() {
    const std::vector<absl::string_view> words = Split(line_);
    if (words.size() != field_->words) {
      return Fail("expected '", field_->layout, "' in this ", field_->name, " matrix, found ",
                  Quote(line_));
    }
    int64_t row = 0;
    int64_t column = 0;
    if (!ParseInteger("row", words[0], 1, num_nodes_, row) ||
        !ParseInteger("column", words[1], 1, num_nodes_, column)) {
      return false;
    }
    for (size_t i = 2; i < words.size(); ++i) {
      double value = 0;
      if (!absl::SimpleAtod(words[i], &value)) {
        return Fail("value ", Quote(words[i]), " is not a number");
      }
    }

    const auto source = static_cast<int32_t>(column - 1);
    const auto target = static_cast<int32_t>(row - 1);
    edges_.push_back({source, target});
    if (mirrored_ && source != target) edges_.push_back({target, source});
    return std::ssize(edges_) <= kMaxCount || Fail("more than ", kMaxCount, " edges");
  }

  bool ParseInteger(absl::string_view what, absl::string_view word, int64_t min, int64_t max,
                    int64_t& value) {
    const bool parsed = absl::SimpleAtoi(word, &value);
    if (parsed && min <= value && value <= max) return true;
    return Fail(what, " ", Quote(word), " is not an integer from ", min, " to ", max,
                parsed && value == 0 ? "; Matrix Market counts from 1" : "");
  }

  // Moves to the next line that is not blank. False at the end of the file, or on an error.
  bool NextLine() {
    while (in_.getline(buffer_.data(), kMaxLineLength)) {
      ++line_number_;
      line_ = absl::string_view(buffer_.data(), in_.gcount() - (in_.eof() ? 0 : 1));
      if (line_number_ == 1) absl::ConsumePrefix(&line_, "\xef\xbb\xbf");  // A byte order mark.
      line_ = absl::StripAsciiWhitespace(line_);
      if (!line_.empty()) return true;
    }
    if (in_.eof()) return false;
    ++line_number_;
    if (in_.bad()) return Fail("cannot read: ", std::strerror(errno));
    return Fail("the line is too long for a Matrix Market file");
  }

  // The same, past comments.
  bool NextDataLine() {
    while (NextLine()) {
      line_ = absl::StripTrailingAsciiWhitespace(line_.substr(0, line_.find('%')));
      if (!line_.empty()) return true;
    }
    return false;
  }

  static std::vector<absl::string_view> Split(absl::string_view line) {
    return absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  }

  // Keeps the first error.
  template <typename... Pieces>
  bool Fail(const Pieces&... cause) {
    error_.Update(absl::InvalidArgumentError(
        absl::StrCat(name_, ":", std::max<int64_t>(line_number_, 1), ": ", cause...)));
    return false;
  }

  std::istream& in_;
  const absl::string_view name_;
  const int64_t max_nodes_;
  absl::Status error_;

  std::vector<char> buffer_ = std::vector<char>(kMaxLineLength);
  absl::string_view line_;
  int64_t line_number_ = 0;

  const Field* field_ = nullptr;
  bool mirrored_ = false;
  int64_t num_nodes_ = 0;
  int64_t num_entries_ = 0;
  std::vector<Edge> edges_;
};

}  // namespace

absl::StatusOr<Graph> ParseMatrixMarket(std::istream& in, absl::string_view name,
                                        int64_t max_nodes) {
  return Parser(in, name, max_nodes).Parse();
}

absl::StatusOr<Graph> ReadMatrixMarket(const std::string& path, int64_t max_nodes) {
  std::ifstream in(path, std::ios::binary);
  if (!in) return absl::ErrnoToStatus(errno, absl::StrCat(path, ": cannot open"));
  return ParseMatrixMarket(in, path, max_nodes);
}

}  // namespace examples
