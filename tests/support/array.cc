#include "tests/support/array.h"

#include <cstring>
#include <functional>
#include <numeric>
#include <utility>

namespace skatter::test {
namespace {

// Calls visit(byte offset from the origin, bytes) for pieces that make up the elements in row-major
// order.
template <typename Visitor>
void ForEachPiece(const Array& array, Visitor visit) {
  const Dims& shape = array.shape();
  const Dims& strides = array.strides();
  if (array.size() == 0) return;

  size_t rank = shape.size();
  int64_t piece = 1;
  while (rank > 0 && strides[rank - 1] == piece) piece *= shape[--rank];

  const int64_t bytes = array.dtype().bytes;
  Dims coordinates(rank);
  int64_t offset = 0;
  for (int64_t left = array.size(); left > 0; left -= piece) {
    visit(offset * bytes, piece * bytes);
    for (size_t axis = rank; axis-- > 0;) {
      offset += strides[axis];
      if (++coordinates[axis] < shape[axis]) break;
      offset -= std::exchange(coordinates[axis], 0) * strides[axis];
    }
  }
}

}  // namespace

int64_t Product(const Dims& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

Dims RowMajorStrides(const Dims& shape) {
  Dims strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1},
                      std::multiplies<>());
  return strides;
}

std::string ToString(const Dims& dims) {
  std::string text = "[";
  for (size_t i = 0; i < dims.size(); ++i) text += (i == 0 ? "" : ", ") + std::to_string(dims[i]);
  return text + "]";
}

struct Array::State {
  std::shared_ptr<GuardedBuffer> buffer;
  std::byte* origin = nullptr;
  DType dtype;
  Dims shape;
  Dims strides;
  DLTensor tensor = {};
};

Array::Array(DType dtype, const Dims& shape, const Dims& strides, Edge edge)
    : Array(Allocate(dtype, shape, strides, edge)) {
  state_->buffer->Poison();
}

Array Array::Zeros(DType dtype, const Dims& shape, const Dims& strides) {
  return Allocate(dtype, shape, strides, Edge::kEnd);
}

Array Array::Allocate(DType dtype, const Dims& shape, const Dims& strides, Edge edge) {
  const Dims steps = strides.empty() ? RowMajorStrides(shape) : strides;
  int64_t lowest = 0;
  int64_t end = 0;
  if (Product(shape) > 0) {
    end = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      (steps[axis] < 0 ? lowest : end) += (shape[axis] - 1) * steps[axis];
    }
  }
  const auto buffer = std::make_shared<GuardedBuffer>((end - lowest) * dtype.bytes, edge);
  return Place(buffer, buffer->data() - lowest * dtype.bytes, dtype, shape, strides);
}

Array Array::Place(std::shared_ptr<GuardedBuffer> buffer, std::byte* origin, DType dtype,
                   const Dims& shape, const Dims& strides) {
  Array array;
  array.state_ = std::make_shared<State>(State{std::move(buffer), origin, dtype, shape,
                                               strides.empty() ? RowMajorStrides(shape) : strides});
  State& state = *array.state_;
  state.tensor.device = {kDLCPU, 0};
  state.tensor.dtype = dtype.dlpack();
  state.tensor.ndim = static_cast<int32_t>(shape.size());
  state.tensor.shape = state.shape.data();
  state.tensor.strides = strides.empty() ? nullptr : state.strides.data();
  if (array.size() > 0) {
    state.tensor.data = state.buffer->pages().data();
    state.tensor.byte_offset = origin - state.buffer->pages().data();
  }
  return array;
}

DType Array::dtype() const { return state_->dtype; }
const Dims& Array::shape() const { return state_->shape; }
const Dims& Array::strides() const { return state_->strides; }
void* Array::Origin() const { return state_->origin; }
DLTensor* Array::tensor() const { return state_ ? &state_->tensor : nullptr; }

void Array::Read(void* to) const {
  auto* next = static_cast<std::byte*>(to);
  ForEachPiece(*this, [&](int64_t offset, int64_t bytes) {
    std::memcpy(next, state_->origin + offset, bytes);
    next += bytes;
  });
}

void Array::Write(const void* from) const {
  const auto* next = static_cast<const std::byte*>(from);
  ForEachPiece(*this, [&](int64_t offset, int64_t bytes) {
    std::memcpy(state_->origin + offset, next, bytes);
    next += bytes;
  });
}

Array Array::View(const Dims& shape, const Dims& strides, int64_t offset) const {
  return Place(state_->buffer, origin() + offset * dtype().bytes, dtype(), shape, strides);
}

Array Array::WithStrides(const Dims& strides) const {
  Array copy(dtype(), shape(), strides);
  copy.Write(ToVector<std::byte>().data());
  return copy;
}

Array Array::Sealed(Edge edge) const {
  if (!*this) return {};
  Array copy(dtype(), shape(), tensor()->strides == nullptr ? Dims() : strides(), edge);
  GuardedBuffer& buffer = *copy.state_->buffer;
  std::memcpy(buffer.data(), origin() - (copy.origin() - buffer.data()), buffer.size());
  buffer.MakeReadOnly();
  return copy;
}

bool Array::IsUntouched() const { return IsPoisoned(state_->buffer->pages()); }

bool Array::GapsAreUntouched() const {
  if (strides() == RowMajorStrides(shape())) return state_->buffer->SlackIsPoisoned();
  const std::span<std::byte> pages = state_->buffer->pages();
  std::vector<std::byte> copy(pages.begin(), pages.end());
  std::byte* copied_origin = copy.data() + (origin() - pages.data());
  ForEachPiece(*this, [&](int64_t offset, int64_t bytes) {
    std::memset(copied_origin + offset, std::to_integer<int>(kPoison), bytes);
  });
  return IsPoisoned(copy);
}

std::string Describe(const Array& array) {
  std::string text = std::string(array.dtype().name) + ToString(array.shape());
  if (array.strides() != RowMajorStrides(array.shape())) {
    text += " with strides " + ToString(array.strides());
  }
  return text;
}

}  // namespace skatter::test
