#include "runtime/cpu/layout/tiling.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "runtime/core/sizes.h"
#include "templates/cpu/transpose/interface.h"

namespace skatter::internal::cpu {

void Tiling::Group::Append(Axis axis) {
  length *= axis.extent;
  if (rank > 0) {
    Axis& last = axes[rank - 1];
    if (axis.from == last.from * last.extent && axis.to == last.to * last.extent) {
      last.extent *= axis.extent;
      return;
    }
  }
  axes[rank++] = axis;
}

Tiling::Axis Tiling::Group::Remove(int i) {
  const Axis axis = axes[i];
  std::copy(axes + i + 1, axes + rank--, axes + i);
  length /= axis.extent;
  return axis;
}

bool Tiling::Group::IsEven(int64_t Axis::* side) const {
  for (int i = 1; i < rank; ++i) {
    if (axes[i].*side != axes[i - 1].*side * axes[i - 1].extent) return false;
  }
  return true;
}

void Tiling::Group::Cut(int64_t longest, int64_t multiple) {
  if (rank > 1) {
    const int lists = IsEven(&Axis::from) || IsEven(&Axis::to) ? 1 : 2;
    longest = std::min(longest, kTuning.copy.table_size / lists);
  }
  tile_extent = length <= longest    ? length
                : longest > multiple ? longest / multiple * multiple
                                     : longest;
  tiles = CeilDiv(length, tile_extent);
}

void Tiling::Group::Locate(int64_t number, TileSide& side) const {
  if (std::exchange(side.number, number) == number) return;
  const int64_t begin = std::max<int64_t>(number * tile_extent - shift, 0);
  side.extent = std::min((number + 1) * tile_extent - shift, length) - begin;
  side.from_start = side.to_start = 0;
  if (rank <= 0) return;

  int64_t coordinates[SKATTER_MAX_RANK];
  int64_t rest = begin;
  for (int i = 0; i < rank; rest /= axes[i++].extent) {
    coordinates[i] = rest % axes[i].extent;
    side.from_start += coordinates[i] * axes[i].from;
    side.to_start += coordinates[i] * axes[i].to;
  }
  side.from = {axes[0].from};
  side.to = {axes[0].to};
  if (coordinates[0] + side.extent <= axes[0].extent) return;

  int64_t* from_offsets = IsEven(&Axis::from) ? nullptr : side.table;
  int64_t* to_offsets =
      IsEven(&Axis::to) ? nullptr : side.table + (from_offsets != nullptr ? side.extent : 0);
  side.from.offsets = from_offsets;
  side.to.offsets = to_offsets;
  int64_t from = 0;
  int64_t to = 0;
  for (int64_t k = 0; k < side.extent; ++k) {
    if (from_offsets != nullptr) from_offsets[k] = from;
    if (to_offsets != nullptr) to_offsets[k] = to;
    for (int i = 0; i < rank; ++i) {
      from += axes[i].from;
      to += axes[i].to;
      if (++coordinates[i] < axes[i].extent) break;
      coordinates[i] = 0;
      from -= axes[i].extent * axes[i].from;
      to -= axes[i].extent * axes[i].to;
    }
  }
}

Tiling::Tiling(const Tensor& from, const Tensor& to, bool may_fill)
    : from_(from.data), to_(to.data), cell_(SizeOf(to.dtype)) {
  CollectAxes(from, to);
  int64_t read = cell_;
  for (int i = 0; i < outer_.rank; ++i)
    read *= outer_.axes[i].from != 0 ? outer_.axes[i].extent : 1;
  streams_ =
      read + to.size * cell_ >= kStreamBytes && reinterpret_cast<uintptr_t>(to_) % cell_ == 0;

  if (const Axis* first = outer_.axes; outer_.rank > 0 && first->to == cell_) {
    fills_ = may_fill && first->from == 0;
    if (fills_ || first->from == cell_) cell_ *= outer_.Remove(0).extent;
  }
  pieces_ = CeilDiv(cell_, kTuning.copy.piece_bytes);
  if (outer_.rank == 0) return;

  transposes_ = GroupToTranspose();
  if (!transposes_) GroupToMove();
  ChooseShape();
  if (streams_ && transposes_) {
    Align(rows_, columns_, &Axis::to, to_);
    Align(columns_, rows_, &Axis::from, from_);
  }
}

// Sorts the axes by their stride in `to`, and turns round those where it is negative.
void Tiling::CollectAxes(const Tensor& from, const Tensor& to) {
  Axis sorted[SKATTER_MAX_RANK];
  int rank = 0;
  for (int i = to.rank - 1; i >= 0; --i) {
    Axis axis = {to.extents[i], from.strides[i], to.strides[i]};
    if (axis.extent == 1) continue;
    if (axis.to < 0) {
      from_ += (axis.extent - 1) * axis.from;
      to_ += (axis.extent - 1) * axis.to;
      axis = {axis.extent, -axis.from, -axis.to};
    }
    int place = rank++;
    for (; place > 0 && sorted[place - 1].to > axis.to; --place) sorted[place] = sorted[place - 1];
    sorted[place] = axis;
  }
  for (int i = 0; i < rank; ++i) outer_.Append(sorted[i]);
}

// Grows an unbroken run on each side. An axis that would continue both goes to the shorter.
bool Tiling::GroupToTranspose() {
  if (fills_ || cell_ > kTransposeBlock || !std::has_single_bit(static_cast<uint64_t>(cell_)) ||
      outer_.length < kTuning.copy.fewest_transposed) {
    return false;
  }
  Group rest = outer_;
  const auto is_thin = [](const Group& group) {
    return group.length < kTuning.copy.short_loop / 2;
  };
  const auto grow = [&](Group& group, int64_t Axis::* side, const Group& other) {
    // A stream is slow at its ends, so it is worth a table to make it a page long.
    const int64_t enough = (streams_ && !is_thin(other) ? 64 : 4) * kLineBytes;
    const int64_t bytes = group.length * cell_;
    const Axis* next = std::ranges::find(rest.axes, rest.axes + rest.rank, bytes, side);
    if (bytes >= enough || next == rest.axes + rest.rank) return false;
    group.Append(rest.Remove(static_cast<int>(next - rest.axes)));
    return true;
  };
  const auto grow_rows = [&] { return grow(rows_, &Axis::to, columns_); };
  const auto grow_columns = [&] { return grow(columns_, &Axis::from, rows_); };
  while (rows_.length <= columns_.length ? grow_rows() || grow_columns()
                                         : grow_columns() || grow_rows()) {
  }

  // Beside a thin side, an entry of a table would serve too few cells to pay for itself.
  if (rows_.rank == 0 || columns_.rank == 0 ||
      rows_.length * columns_.length < kTuning.copy.fewest_transposed ||
      (is_thin(rows_) && columns_.rank > 1) || (is_thin(columns_) && rows_.rank > 1)) {
    rows_ = columns_ = Group();
    return false;
  }
  outer_ = rest;
  return true;
}

// Short axes that are innermost on either side make one pattern, which the columns repeat.
void Tiling::GroupToMove() {
  rows_.Append(outer_.Remove(0));
  const auto take_if_short = [&](int i) {
    if (rows_.length * outer_.axes[i].extent > kTuning.copy.table_size) return false;
    rows_.Append(outer_.Remove(i));
    return true;
  };
  while (outer_.rank > 1 && rows_.length < kTuning.copy.short_loop &&
         rows_.length * cell_ < kTuning.copy.long_run &&
         (take_if_short(0) || take_if_short(ClosestInFrom()))) {
  }
  while (outer_.rank > 0 && columns_.length < kTuning.copy.short_loop) {
    columns_.Append(outer_.Remove(ClosestInFrom()));
  }
}

int Tiling::ClosestInFrom() const {
  const auto distance = [](const Axis& axis) { return std::abs(axis.from); };
  return static_cast<int>(
      std::ranges::min_element(outer_.axes, outer_.axes + outer_.rank, {}, distance) - outer_.axes);
}

// About square, unless one side is too short for it, or the rows are closest on both sides.
void Tiling::ChooseShape() {
  // Such cells go straight to their places and waste no line, whatever the tile's size or shape.
  const bool is_direct = cell_ >= kTuning.copy.full_run && !streams_;
  const int64_t area = std::max<int64_t>(
      (is_direct ? kTuning.copy.piece_bytes : kTuning.copy.tile_bytes) / cell_, 1);
  const int64_t line = std::max<int64_t>(kLineBytes / cell_, 1);
  const int64_t square = int64_t{1} << std::bit_width(static_cast<uint64_t>(area)) / 2;
  const int64_t conflict =
      streams_ ? kTuning.copy.stream_conflict_stride : kTuning.copy.conflict_stride;
  const int64_t side =
      rows_.axes[0].from % conflict == 0
          ? std::min(square, std::max(kTuning.copy.short_run / cell_, kTuning.copy.conflict_rows))
          : std::max(square, kTuning.copy.full_run / cell_);
  const bool crosses =
      columns_.rank > 0 && std::abs(columns_.axes[0].from) < std::abs(rows_.axes[0].from);
  // Whole rows are worth some squareness, since they may join into one run of `to`.
  const bool whole = is_direct || !crosses || rows_.length <= 2 * square;
  rows_.Cut(whole ? area : std::max(side, area / columns_.length), line);
  columns_.Cut(area / rows_.tile_extent, line);
  // Rows that are shorter than a block are packed whole, so their tile may fill only half of the
  // buffer. A short tile at the end of the columns does that if the others are two blocks long.
  const int64_t blocks = columns_.tiles == 1 ? 1 : 2;
  if (transposes_ && columns_.tile_extent * cell_ < blocks * kTransposeBlock) {
    rows_.Cut(std::min(rows_.tile_extent, area / 2 / columns_.tile_extent), line);
  }
}

// Moves a group's cuts onto cache lines, if no other axis moves them off again.
void Tiling::Align(Group& group, const Group& other, int64_t Axis::* side,
                   const std::byte* origin) {
  int64_t strides = 0;
  for (int i = 0; i < other.rank; ++i) strides |= other.axes[i].*side;
  for (int i = 0; i < outer_.rank; ++i) strides |= outer_.axes[i].*side;
  if (group.tiles == 1 || (strides | group.tile_extent * cell_) % kLineBytes != 0) return;
  group.shift = static_cast<int64_t>(reinterpret_cast<uintptr_t>(origin) % kLineBytes) / cell_;
  group.tiles = CeilDiv(group.length + group.shift, group.tile_extent);
}

void Tiling::Locate(int64_t index, Tile& tile) const {
  const auto take = [&](int64_t extent) {
    return extent == 1 || index == 0 ? 0 : std::exchange(index, index / extent) % extent;
  };
  const int64_t start = take(pieces_) * kTuning.copy.piece_bytes;
  columns_.Locate(take(columns_.tiles), tile.columns);
  rows_.Locate(take(rows_.tiles), tile.rows);
  tile.bytes = std::min(cell_ - start, kTuning.copy.piece_bytes);
  tile.from = from_ + (fills_ ? 0 : start) + tile.rows.from_start + tile.columns.from_start;
  tile.to = to_ + start + tile.rows.to_start + tile.columns.to_start;
  for (int i = 0; i < outer_.rank; ++i) {
    const int64_t coordinate = take(outer_.axes[i].extent);
    tile.from += coordinate * outer_.axes[i].from;
    tile.to += coordinate * outer_.axes[i].to;
  }
}

}  // namespace skatter::internal::cpu
