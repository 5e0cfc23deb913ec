#include "tests/cuda/twins.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <iomanip>
#include <map>
#include <span>
#include <string_view>

#include "tests/support/compare.h"
#include "tests/support/dtype.h"

namespace skatter::test {
namespace {

using Bytes = std::span<std::byte>;
using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

// By the host plan's offsets, which tell it from every other plan that is alive.
std::map<const void*, std::pair<skatter_plan, DeviceMemory>> plans;

std::byte* Origin(const DLTensor& tensor) {
  return static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
}

bool HasData(const DLTensor& tensor) {
  return tensor.data != nullptr && std::count(tensor.shape, tensor.shape + tensor.ndim, 0) == 0;
}

// Where a tensor's elements lie.
class Footprint {
 public:
  explicit Footprint(const DLTensor& tensor) {
    if (!HasData(tensor)) return;
    const int64_t element = tensor.dtype.bits * tensor.dtype.lanes / 8;
    std::byte* lowest = Origin(tensor);
    int64_t bytes = element;
    int64_t row_major = 1;
    for (int i = tensor.ndim - 1; i >= 0; row_major *= tensor.shape[i--]) {
      if (tensor.shape[i] == 1) continue;
      const int64_t stride = element * (tensor.strides != nullptr ? tensor.strides[i] : row_major);
      lowest += std::min<int64_t>(stride, 0) * (tensor.shape[i] - 1);
      bytes += std::abs(stride) * (tensor.shape[i] - 1);
      axes_.push_back({std::abs(stride), tensor.shape[i]});
    }
    std::ranges::sort(axes_, std::greater(), &Axis::stride);
    span_ = {lowest, static_cast<size_t>(bytes)};
  }

  Bytes span() const { return span_; }

  // The span in pieces of a handy size, less any wide gaps: a few rows may span terabytes.
  std::vector<Bytes> Pieces() const {
    std::vector<Bytes> pieces;
    Cut(span_, axes_, pieces);
    return pieces;
  }

 private:
  struct Axis {
    int64_t stride;  // In bytes, and not negative.
    int64_t extent;
  };

  static void Cut(Bytes span, std::span<const Axis> axes, std::vector<Bytes>& pieces) {
    constexpr int64_t kWideGap = 1 << 20;
    constexpr size_t kLargestPiece = 4 << 20;
    if (!axes.empty()) {
      const auto [stride, extent] = axes[0];
      const int64_t slice = std::ssize(span) - stride * (extent - 1);
      if (stride - slice >= kWideGap) {
        for (int64_t i = 0; i < extent; ++i) {
          Cut(span.subspan(i * stride, slice), axes.subspan(1), pieces);
        }
        return;
      }
    }
    for (size_t at = 0; at < span.size(); at += kLargestPiece) {
      pieces.push_back(span.subspan(at, std::min(span.size() - at, kLargestPiece)));
    }
  }

  Bytes span_;
  std::vector<Axis> axes_;
};

// A dtype that the tests do not know is compared as bytes.
DType PartsOf(DLDataType type) {
  const DType* known = std::ranges::find_if(kAllDTypes, [&](DType dtype) {
    return dtype.code == type.code && 8 * dtype.bytes == type.bits && type.lanes == 1;
  });
  return known != std::end(kAllDTypes) ? PartOf(*known) : kUint8;
}

long double ValueAt(DType part, const std::byte* address) {
  return Visit(part, [&]<typename T>(T value) -> long double {
    std::memcpy(&value, address, sizeof(T));
    if constexpr (kIsComplex<T>) {
      return value.real();  // No part is complex, but Visit() cannot know.
    } else {
      return static_cast<std::conditional_t<kIsHalf<T>, float, T>>(value);
    }
  });
}

// `first` is how many bytes they lie past the tensor's origin.
AssertionResult Agree(DType part, const std::byte* device, Bytes cpu, int64_t first) {
  for (int64_t at = 0; at < std::ssize(cpu); at += part.bytes) {
    if (std::memcmp(device + at, &cpu[at], part.bytes) == 0) continue;
    const long double got = ValueAt(part, device + at);
    const long double wanted = ValueAt(part, &cpu[at]);
    if (std::isnan(got) && std::isnan(wanted)) continue;
    return AssertionFailure() << std::setprecision(20) << "the device has " << got
                              << " and the CPU " << wanted << " at " << part.name << " number "
                              << (first + at) / part.bytes << " in the memory of";
  }
  return AssertionSuccess();
}

}  // namespace

void RememberPlan(const skatter_plan& host, const skatter_plan& twin, DeviceMemory storage) {
  plans[host.offsets] = {twin, std::move(storage)};
}

void ForgetPlans() { plans.clear(); }

const DLTensor* Twins::Add(const DLTensor* host) {
  if (host == nullptr) return nullptr;
  complete_ &= host->device.device_type == kDLCPU;
  DLTensor& twin = tensors_.emplace_back(Pair{*host, *host, !options_.empty()}).twin;
  twin.device = {kDLCUDA, 0};
  return &twin;
}

skatter_index Twins::Add(skatter_index host) {
  skatter_index twin = {Add(host.tensor), nullptr};
  if (host.plan == nullptr) return twin;
  const auto found = plans.find(host.plan->offsets);
  complete_ &= found != plans.end() && host.plan->device.device_type == kDLCPU;
  if (complete_) twin.plan = &found->second.first;
  return twin;
}

void Twins::AddWorkspace(skatter_context* context) { context_ = context; }

std::vector<DLTensor*> Twins::tensors() {
  std::vector<DLTensor*> twins;
  twins.reserve(tensors_.size());
  for (Pair& pair : tensors_) twins.push_back(&pair.twin);
  return twins;
}

void Twins::Allocate() {
  struct Region {
    Bytes span;
    void** pointer;  // Moves as the span does.
    size_t alignment;
  };
  std::vector<Region> regions;
  for (Pair& pair : tensors_) {
    if (HasData(pair.host)) regions.push_back({Footprint(pair.host).span(), &pair.twin.data, 16});
  }
  if (context_ != nullptr) {
    regions.push_back({{static_cast<std::byte*>(context_->workspace), context_->workspace_bytes},
                       &context_->workspace,
                       SKATTER_WORKSPACE_ALIGNMENT});
  }
  const auto address = [](const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); };
  const auto start = [&](const Region& region) { return address(region.span.data()); };
  std::ranges::sort(regions, {}, start);

  for (auto next = regions.begin(); next != regions.end();) {
    const auto first = next;
    uintptr_t end = start(*first);
    size_t alignment = 1;
    do {
      end = std::max(end, start(*next) + next->span.size());
      alignment = std::max(alignment, next->alignment);
      ++next;
    } while (next != regions.end() && start(*next) < end);

    const uintptr_t begin = start(*first) / alignment * alignment;
    std::byte* memory = memory_.emplace_back(AllocateOnDevice(end - begin)).get();
    for (const Region& region : std::span(first, next)) {
      *region.pointer = memory + static_cast<ptrdiff_t>(address(*region.pointer) - begin);
    }
  }
}

void Twins::Upload() const {
  for (const auto& [host, twin, is_output] : tensors_) {
    for (const Bytes piece : Footprint(host).Pieces()) {
      test::Upload(piece.data(), piece.size(), Origin(twin) + (piece.data() - Origin(host)));
    }
  }
}

AssertionResult Twins::Download() const {
  AssertionResult result = AssertionSuccess();
  std::vector<std::byte> copy;
  // Outputs go first, since a scatter's target may be one.
  for (size_t i = tensors_.size(); i-- > 0;) {
    const auto& [host, twin, is_output] = tensors_[i];
    for (const Bytes piece : Footprint(host).Pieces()) {
      const int64_t first = piece.data() - Origin(host);
      copy.resize(piece.size());
      test::Download(Origin(twin) + first, copy.size(), copy.data());
      if (std::memcmp(copy.data(), piece.data(), copy.size()) == 0) continue;
      if (!is_output)
        return AssertionFailure() << "the device wrote to tensor " << i << ", an input";
      if (result) {
        result = Agree(PartsOf(host.dtype), copy.data(), piece, first);
        if (!result) result << " tensor " << i << " of the call";
      }
      std::ranges::copy(copy, piece.begin());
    }
  }
  return result;
}

skatter_status TwinCall::RunOnCpu(skatter_context context) const {
  context.pool = &stay_on_cpu;
  return on_host(&context);
}

size_t TwinCall::WorkspaceBytes() const {
  size_t bytes = 0;
  EXPECT_TRUE(IsOk(measure(&bytes)));
  return bytes;
}

AssertionResult SameStatus(const skatter_status& device, const skatter_status& cpu) {
  if (device.code == cpu.code && std::string_view(device.message) == cpu.message) {
    return AssertionSuccess();
  }
  return AssertionFailure() << "\n  the device's status is " << device.code << ": "
                            << device.message << "\n  the CPU's status is " << cpu.code << ": "
                            << cpu.message;
}

}  // namespace skatter::test
