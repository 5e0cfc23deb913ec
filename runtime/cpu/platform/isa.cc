#include "runtime/cpu/platform/isa.h"

#include <strings.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "runtime/cpu/platform/processor.h"

namespace skatter::internal::cpu {
namespace {

constexpr int kUnchosen = -1;
constinit std::atomic<int> active_isa = kUnchosen;

Status ReadCap(Isa* cap) {
  *cap = static_cast<Isa>(kNumIsas - 1);
  const char* text = std::getenv("SKATTER_ISA");
  if (text == nullptr || *text == '\0') return {};
  *cap = Isa::kBaseline;
  if (strcasecmp(text, "baseline") == 0) return {};
  for (int i = 0; i < kNumIsas; ++i) {
    *cap = static_cast<Isa>(i);
    if (strcasecmp(text, Name(*cap)) == 0) return {};
  }
  return Error(SKATTER_INVALID_ARGUMENT, "SKATTER_ISA is \"%.40s\", but must be %s", text,
               kIsaChoices);
}

}  // namespace

Isa BestIsa() { return DetectIsa(); }

Status ActiveIsa(Isa* isa) {
  int chosen = active_isa.load(std::memory_order_relaxed);
  if (chosen == kUnchosen) {
    Isa cap;
    SKATTER_TRY(ReadCap(&cap));
    chosen = static_cast<int>(std::min(BestIsa(), cap));
    active_isa.store(chosen, std::memory_order_relaxed);
  }
  *isa = static_cast<Isa>(chosen);
  return {};
}

void SetIsaForTesting(Isa isa) { active_isa = static_cast<int>(std::min(BestIsa(), isa)); }

}  // namespace skatter::internal::cpu
