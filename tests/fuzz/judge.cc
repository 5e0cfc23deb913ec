#include "tests/fuzz/judge.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <utility>

#include "tests/support/changes.h"
#include "tests/support/compare.h"
#include "tests/support/effort.h"

namespace skatter::test::fuzz {
namespace {

// Contents of the outputs, in row-major order.
using Results = std::vector<Array>;

void ExpectMessage(const skatter_status& status) {
  const size_t length = strnlen(status.message, sizeof(status.message));
  EXPECT_TRUE(length > 0 && length < sizeof(status.message));
}

std::vector<Array> Given(std::vector<Array> arrays) {
  std::erase_if(arrays, [](const Array& array) { return !array; });
  return arrays;
}

// The bytes from a tensor's first element to the end of its last.
int64_t SpanOf(const Array& array) {
  int64_t last = 0;
  for (size_t axis = 0; axis < array.shape().size(); ++axis) {
    last += (array.shape()[axis] - 1) * array.strides()[axis];
  }
  return (last + 1) * array.dtype().bytes;
}

bool RunsForwards(const Array& array) {
  return array.size() > 0 && std::ranges::all_of(array.strides(), [](int64_t s) { return s >= 0; });
}

// A struct that starts with its size, and ends at a guard page. Bytes past `fields` are 0.
std::unique_ptr<GuardedBuffer> Resized(std::span<const std::byte> fields, size_t size) {
  const size_t bytes = std::clamp<size_t>(size, sizeof(size_t), 8192);
  auto buffer = std::make_unique<GuardedBuffer>(bytes, Edge::kEnd, alignof(size_t));
  std::memcpy(buffer->data(), fields.data(), std::min(bytes, fields.size()));
  std::memcpy(buffer->data(), &size, sizeof(size));
  return buffer;
}

class Trial {
 public:
  Trial(Draw& draw, const Call& call)
      : draw_(draw),
        call_(call),
        inputs_(Given(call.inputs)),
        outputs_(Given(call.outputs)),
        before_(Snapshot()) {}

  void Run() {
    context_.workspace_bytes = Measure().value_or(0);
    const auto workspace = MakeWorkspace(context_.workspace_bytes);
    if (context_.workspace_bytes > 0) context_.workspace = workspace->data();
    const skatter_status status = Invoke(&context_, call_.options.data());
    if (!Passed(draw_, status)) return;
    EXPECT_TRUE(workspace->SlackIsPoisoned());
    EXPECT_NE(context_.workspace, nullptr) << "the query refused what the call accepts";
    if (draw_.mode() == Mode::kChangeIndex) return ChangeIndex(*workspace);
    results_ = Snapshot();
    EXPECT_TRUE(call_.matches_reference());

    for (int64_t rounds = draw_.Below(4); rounds > 0; --rounds) {
      const auto spoil = draw_.Pick({&Trial::SpoilDescriptor, &Trial::SpoilDescriptor,
                                     &Trial::Overlap, &Trial::ResizeOptions, &Trial::SpoilContext,
                                     &Trial::SpoilPlan, &Trial::Inflate});
      (this->*spoil)();
    }
  }

 private:
  // Puts a tensor's descriptor back when it ends. Meanwhile its shape and strides may be changed.
  struct Borrowed {
    explicit Borrowed(const Array& array)
        : tensor(*array.tensor()), saved(tensor), shape(array.shape()), strides(array.strides()) {
      tensor.shape = shape.data();
      tensor.strides = strides.data();
    }
    Borrowed(const Borrowed&) = delete;
    ~Borrowed() { tensor = saved; }

    DLTensor& tensor;
    const DLTensor saved;
    Dims shape;
    Dims strides;
  };

  Results Snapshot() const {
    Results copies;
    for (const Array& output : outputs_) copies.push_back(output.WithStrides({}));
    return copies;
  }

  std::optional<size_t> Measure() const {
    size_t bytes = 0;
    const skatter_status status = call_.invoke(&context_, call_.options.data(), &bytes);
    if (status.code == SKATTER_OK) return bytes;
    ExpectMessage(status);
    return std::nullopt;
  }

  skatter_status Invoke(const void* context, const void* options) const {
    for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i].Write(before_[i].origin());
    const skatter_status status =
        call_.invoke(static_cast<const skatter_context*>(context), options, nullptr);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      EXPECT_TRUE(outputs_[i].GapsAreUntouched());
      if (status.code == SKATTER_OK) continue;
      EXPECT_TRUE(outputs_[i].ToVector<std::byte>() == before_[i].ToVector<std::byte>())
          << "wrote before failing with: " << status.message;
    }
    return status;
  }

  void ExpectRefusalOr(const Results& results, const void* context, const void* options) const {
    const skatter_status status = Invoke(context, options);
    if (status.code != SKATTER_OK) return ExpectMessage(status);
    for (size_t i = 0; i < outputs_.size(); ++i) EXPECT_TRUE(SameBits(outputs_[i], results[i]));
  }
  void ExpectRefusalOrTheSame() const {
    ExpectRefusalOr(results_, &context_, call_.options.data());
  }

  // Any result or error will do, but not an access outside the call's buffers. Integer data changes
  // too, since it may hold divisors, and so do the keys of unique, whatever their dtype.
  void ChangeIndex(const GuardedBuffer& workspace) {
    std::vector<Array> candidates = inputs_;
    std::erase_if(candidates, [&](const Array& input) {
      return input.size() == 0 || (inputs_.size() > 1 && !input.dtype().is_integer());
    });
    if (candidates.empty()) return;
    const auto call = [&] {
      const skatter_status status = call_.invoke(&context_, call_.options.data(), nullptr);
      if (status.code != SKATTER_OK) ExpectMessage(status);
    };
    const int64_t checkpoints = RunWithChanges(candidates[0], {}, call);
    for (int round = 0; round < 8 && checkpoints > 0; ++round) {
      const Array input = draw_.Pick(candidates);
      Schedule schedule;
      for (int64_t count = draw_.Between(1, 3); count > 0; --count) {
        const Change change = draw_.OneIn(4) ? Change::kNone : draw_.Pick(kChanges);
        schedule[draw_.random().Below(checkpoints)] =
            Changed(input, change, draw_.random().Below(input.size()));
      }
      RunWithChanges(input, schedule, call);
    }
    for (const Array& output : outputs_) EXPECT_TRUE(output.GapsAreUntouched());
    EXPECT_TRUE(workspace.SlackIsPoisoned());
  }

  // Each of these is either invalid or leaves the meaning as it was.
  void SpoilDescriptor() {
    const bool is_output = !outputs_.empty() && draw_.OneIn(2);
    const Array array = draw_.Pick(is_output ? outputs_ : inputs_);
    Borrowed borrowed(array);
    DLTensor& tensor = borrowed.tensor;
    int64_t unused[2] = {};
    const int64_t axis = draw_.Below(std::max(tensor.ndim, 1));
    int64_t& extent = tensor.ndim > 0 ? borrowed.shape[axis] : unused[0];
    int64_t& stride = tensor.ndim > 0 ? borrowed.strides[axis] : unused[1];
    const auto absurd = draw_.Pick<int64_t>({INT64_MAX, INT64_MIN, 1LL << 62, -(1LL << 58)});
    switch (draw_.Below(10)) {
      case 0:
        tensor.ndim = draw_.Pick({-1, SKATTER_MAX_RANK + 1, INT32_MAX, INT32_MIN});
        break;
      case 1:
        tensor.shape = nullptr;
        break;
      case 2:
        extent = draw_.Pick<int64_t>({absurd, -1});
        break;
      case 3:
        stride = absurd;
        break;
      case 4:
        tensor.data = nullptr;
        break;
      case 5:
        if (tensor.data == nullptr) break;
        tensor.data = array.origin() + 24;
        tensor.byte_offset = -uint64_t{24};
        break;
      case 6:
        if (array.dtype().bytes > 1) tensor.byte_offset += 1;
        break;
      case 7:
        tensor.dtype = {static_cast<uint8_t>(draw_.Below(256)),
                        static_cast<uint8_t>(draw_.Pick({0, 1, 4, 8, 16, 24, 64, 128, 255})),
                        static_cast<uint16_t>(draw_.Pick({0, 3, 256, 65535}))};
        break;
      case 8:
        tensor.device = {static_cast<DLDeviceType>(draw_.Below(20)), draw_.Pick({0, -1, 9})};
        break;
      default:
        // In place, an extent of 0 empties the target too, and updates may broadcast to that.
        if (is_output) (draw_.OneIn(2) && &tensor != inputs_[0].tensor() ? extent : stride) = 0;
    }
    Measure();
    ExpectRefusalOrTheSame();
  }

  // Moves an input into an output that has room for it.
  void Overlap() {
    if (outputs_.empty()) return;
    const int64_t first = call_.may_be_in_place ? 1 : 0;
    const Array input = inputs_[draw_.Between(first, std::ssize(inputs_) - 1)];
    const Array output = draw_.Pick(outputs_);
    if (!RunsForwards(input) || !RunsForwards(output) || SpanOf(input) > SpanOf(output)) return;
    const Borrowed borrowed(input);
    borrowed.tensor.data = output.origin();
    borrowed.tensor.byte_offset = 0;
    ExpectRefusalOrTheSame();
  }

  // A short struct means a whole one with zeros for the fields that it lacks.
  void ResizeOptions() {
    const size_t whole = call_.options.size();
    const size_t size = draw_.OneIn(4) ? draw_.Pick<size_t>({4096, 4100, SIZE_MAX})
                                       : draw_.Between(1, static_cast<int64_t>(whole) + 16);
    const auto resized = Resized(call_.options, size);
    if (size >= whole) {
      if (size > whole && draw_.OneIn(2)) resized->data()[resized->size() - 1] = std::byte{1};
      return ExpectRefusalOr(results_, &context_, resized->data());
    }
    skatter_context context = context_;
    context.workspace = nullptr;
    const skatter_status status = Invoke(&context, resized->data());
    if (status.code != SKATTER_OK) return ExpectMessage(status);
    const Results results = Snapshot();
    ExpectRefusalOr(results, &context, Resized(call_.options.first(size), whole)->data());
  }

  void SpoilContext() {
    skatter_context context = context_;
    std::unique_ptr<GuardedBuffer> workspace;
    switch (draw_.Below(5)) {
      case 0:
        context.workspace = nullptr;
        context.num_threads = draw_.Pick<int64_t>({1, 2, 5, 64, 1024, 0, -1, 1025, INT64_MIN});
        break;
      case 1:
        context.num_threads = draw_.Between(1, 64);  // For which the workspace may be short.
        break;
      case 2:
        context.workspace_bytes = draw_.Below(static_cast<int64_t>(context.workspace_bytes));
        workspace = std::make_unique<GuardedBuffer>(context.workspace_bytes, Edge::kEnd,
                                                    draw_.Pick({1, 64, 256}));
        context.workspace = workspace->data();
        break;
      case 3:
        context.workspace_bytes += draw_.Below(1 << 20);
        workspace = MakeWorkspace(context.workspace_bytes);
        context.workspace = workspace->data();
        break;
      default:
        context.struct_size = draw_.Below(sizeof(context) + 16);
    }
    const size_t size = context.struct_size == 0 ? sizeof(context) : context.struct_size;
    const auto resized = Resized(BytesOf(context), size);
    std::memcpy(resized->data(), &context.struct_size, sizeof(size_t));
    ExpectRefusalOr(results_, resized->data(), call_.options.data());
  }

  void SpoilPlan() {
    skatter_plan* plan = call_.plans.empty() ? nullptr : draw_.Pick(call_.plans);
    if (plan == nullptr) return;
    const skatter_plan saved = *plan;
    if (draw_.OneIn(4)) {
      *plan = {};
    } else {
      reinterpret_cast<uint8_t*>(plan)[draw_.Below(sizeof(*plan))] ^= 1 << draw_.Below(8);
    }
    ExpectRefusalOrTheSame();
    *plan = saved;
  }

  // Makes equal extents equally vast, so that the shapes still agree. No buffer backs them, so this
  // is for the query, and for the call only where each tensor that grew is empty.
  void Inflate() {
    std::map<int64_t, int64_t> vast;
    for (int64_t count = draw_.Between(1, 3); count > 0; --count) {
      const Dims shape = draw_.Pick(inputs_).shape();
      const int64_t extent = shape.empty() ? 0 : draw_.Pick(shape);
      if (extent > 0) vast[extent] = (int64_t{1} << draw_.Between(8, 62)) + draw_.Between(-1, 1);
    }
    bool backed = true;
    std::map<const DLTensor*, Borrowed> borrowed;
    for (const std::vector<Array>* side : {&inputs_, &outputs_}) {
      for (const Array& array : *side) {
        Borrowed& one = borrowed.try_emplace(array.tensor(), array).first->second;
        for (int64_t& extent : one.shape) extent = vast.contains(extent) ? vast[extent] : extent;
        if (one.shape == array.shape()) continue;
        backed &= array.size() == 0;
        if (draw_.OneIn(2)) one.tensor.strides = nullptr;
      }
    }
    const std::optional<size_t> bytes = Measure();
    if (!backed || bytes.value_or(0) > 64 << 20) return;
    skatter_context context = context_;
    context.workspace = nullptr;
    const skatter_status status = Invoke(&context, call_.options.data());
    if (status.code != SKATTER_OK) ExpectMessage(status);
  }

  Draw& draw_;
  const Call& call_;
  const std::vector<Array> inputs_;
  const std::vector<Array> outputs_;
  const Results before_;
  Results results_;
  skatter_context context_ = {.struct_size = sizeof(context_),
                              .parallel_for = TasksInReverse,
                              .num_threads = effort.thread_counts.front()};
};

}  // namespace

void Judge(Draw& draw, const Call& call) { Trial(draw, call).Run(); }

bool Passed(const Draw& draw, const skatter_status& status) {
  if (status.code == SKATTER_OK) return true;
  ExpectMessage(status);
  EXPECT_TRUE(draw.strayed()) << "a valid call was refused: " << status.message;
  return false;
}

Dims ShapeFrom(const Draw& draw, const std::function<skatter_status(skatter_shape*)>& query) {
  skatter_shape shape = {};
  return Passed(draw, query(&shape)) ? Dims(shape.extents, shape.extents + shape.ndim) : Dims{2};
}

LoosePlan::LoosePlan(Draw& draw, bool wanted, const Array& ids, int64_t extent,
                     const IndexRules& rules)
    : index{ids.tensor(), nullptr} {
  if (!wanted) return;
  const skatter_plan_options options = {sizeof(options), rules.wrap_negative, rules.out_of_range,
                                        rules.sorted, 0};
  plan_.emplace(ids, extent, options, effort.thread_counts.front());
  if (!Passed(draw, plan_->status())) return;
  copy_ = *plan_->get();
  index = {nullptr, &copy_};
}

}  // namespace skatter::test::fuzz
