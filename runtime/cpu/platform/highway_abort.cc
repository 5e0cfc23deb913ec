// Under a sanitizer, Highway turns its assertions on. They call into its library, which skatter
// does not link.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

#include <cstdio>
#include <cstdlib>

namespace hwy {

[[gnu::weak, noreturn]] void Abort(const char* file, int line, const char* /*format*/, ...) {
  std::fprintf(stderr, "%s:%d: an assertion of Highway's failed\n", file, line);
  std::abort();
}

}  // namespace hwy

#endif
