#ifndef SKATTER_RUNTIME_CORE_STATUS_H_
#define SKATTER_RUNTIME_CORE_STATUS_H_

#include "skatter.h"

namespace skatter::internal {

struct [[nodiscard]] Status : skatter_status {
  // Success, which leaves the rest of the message unwritten: every step of a call makes one.
  Status() {
    code = SKATTER_OK;
    message[0] = '\0';
  }

  bool ok() const { return code == SKATTER_OK; }
};

// A failure, with a message as printf would format it.
[[gnu::cold, gnu::format(printf, 2, 3)]] Status Error(skatter_code code, const char* format, ...);

#define SKATTER_TRY(...)                                                                    \
  do {                                                                                      \
    if (const ::skatter::internal::Status tried = (__VA_ARGS__); !tried.ok()) return tried; \
  } while (false)

}  // namespace skatter::internal

#endif  // SKATTER_RUNTIME_CORE_STATUS_H_
