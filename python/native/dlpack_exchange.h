// DLPack's table of C functions, which shares an array in a tenth of the time of __dlpack__.
#ifndef SKATTER_PYTHON_NATIVE_DLPACK_EXCHANGE_H_
#define SKATTER_PYTHON_NATIVE_DLPACK_EXCHANGE_H_

#include <optional>

#include "python/native/calls.h"
#include "python/native/dlpack_import.h"

namespace skatter::python {

// Whether its class is the last in which a table was found, which takes no time to tell.
bool IsKnownToExchange(nb::handle object);

// Nothing if __dlpack__ has to see the array, be it only to say why it cannot be shared. It orders
// no work, so on a GPU the consumer has to be on the library's current stream.
std::optional<DLPackView> ViewByExchange(nb::handle array, DLDeviceType device);

// These too give nothing where the array's class has no table, or that cannot tell.
std::optional<DLDevice> DeviceByExchange(nb::handle array);
std::optional<void*> StreamByExchange(nb::handle array, int gpu);

}  // namespace skatter::python

#endif  // SKATTER_PYTHON_NATIVE_DLPACK_EXCHANGE_H_
