// Which device a thread uses: that of the driver's context which is bound to the thread, or with no
// context, the device that the runtime last selected for it.
#ifndef SKATTER_TESTS_EMULATOR_CONTEXTS_H_
#define SKATTER_TESTS_EMULATOR_CONTEXTS_H_

namespace skatter::emulator {

int CurrentDevice();

// Binds the current device's context, as any call of the runtime that needs one does.
void BindContext();

}  // namespace skatter::emulator

#endif  // SKATTER_TESTS_EMULATOR_CONTEXTS_H_
