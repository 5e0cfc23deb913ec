// Judges each access that a kernel makes. It is told of the access just before it happens.
#ifndef SKATTER_TESTS_EMULATOR_CHECKER_H_
#define SKATTER_TESTS_EMULATOR_CHECKER_H_

#include <cstddef>
#include <cstdint>

#include "tests/emulator/memory.h"
#include "tests/emulator/order.h"

namespace skatter::emulator {

inline constexpr size_t kMaxSharedBytes = 48 << 10;

// The scheduler's side. The kernel's side is the hooks in checker.cc.
namespace checker {

void BeginLaunch(const Memory& memory, size_t shared_bytes);
void BeginBlock();
void SyncBlock();
void SyncWarp(int warp, uint32_t mask);

// The running thread starts, or goes on after a barrier.
void Enter();
// It stops. What this returns lets it go on with no barrier between.
Stamp Leave();
void Reenter(Stamp stamp);

void Fence();

}  // namespace checker

void CheckAtomic(const void* address, size_t bytes);

}  // namespace skatter::emulator

#endif  // SKATTER_TESTS_EMULATOR_CHECKER_H_
