#include "runtime/core/status.h"

#include <cstdarg>
#include <cstdio>

namespace skatter::internal {

Status Error(skatter_code code, const char* format, ...) {
  Status status;
  status.code = code;
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(status.message, sizeof(status.message), format, arguments);
  va_end(arguments);
  return status;
}

}  // namespace skatter::internal
