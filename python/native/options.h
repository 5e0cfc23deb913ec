// The options that operations share, parsed with messages that name the argument.
#ifndef SKATTER_PYTHON_NATIVE_OPTIONS_H_
#define SKATTER_PYTHON_NATIVE_OPTIONS_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "python/native/calls.h"

namespace skatter::python {

bool ParseFlag(nb::handle value, const char* name);

// When a call on a GPU reports a fault in its data: the values True, "deferred" and False of
// `check`.
enum class Checking : uint8_t { kAtOnce, kDeferred, kNever };

Checking ParseCheck(nb::handle value);

// These take whatever has __index__.
int32_t ParseInt32(nb::handle value, const char* name);
int64_t ParseInt64(nb::handle value, const char* name);

// It takes whatever has __float__ or __index__.
double ParseReal(nb::handle value, const char* name);

// A string that stands for a value of one of the C ABI's enums.
struct Choice {
  std::string_view text;
  int32_t value;
};

int32_t ParseChoice(nb::handle value, const char* name, std::span<const Choice> choices);

int32_t ParseOutOfRange(nb::handle value);

// Sets the fields that every options struct with an index has.
template <typename Options>
void ParseIndexOptions(nb::handle wrap_negative, nb::handle out_of_range, Options& options) {
  options.wrap_negative = ParseFlag(wrap_negative, "wrap_negative");
  options.out_of_range = ParseOutOfRange(out_of_range);
}

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_OPTIONS_H_
