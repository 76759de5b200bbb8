// Kernels that work on a list for each of many batches in one launch. The host knows only how long
// a list can be. Its real length is in device memory, so no launch waits for the one before it.
#pragma once

#include <concepts>

#include "engine/kernels/portable/team.h"
#include "storage/base/arithmetic.h"

namespace sluice::portable {

// An array for each batch, `stride` values apart. A view with no data is an operand left out.
template <typename T>
struct PerBatch {
  constexpr T* operator[](size_t batch) const { return data + (batch * stride); }
  constexpr explicit operator bool() const { return data != nullptr; }
  constexpr PerBatch From(size_t batch) const {
    return {data == nullptr ? nullptr : (*this)[batch], stride};
  }
  template <std::same_as<const T> Const>
  // NOLINTNEXTLINE(google-explicit-constructor): as a pointer converts.
  constexpr operator PerBatch<Const>() const {
    return {data, stride};
  }

  T* data = nullptr;
  size_t stride = 0;
};

// Calls body(batch, item) for each item below `items` of each batch, a lane for each. The body
// returns at once for an item past the end of its batch's list.
template <typename Body>
struct EachItem {
  static constexpr size_t kTaskItems = 32;

  constexpr size_t tasks() const { return batches * CeilDiv(items, kTaskItems); }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t task, const Team& team) const {
    const size_t each = CeilDiv(items, kTaskItems);
    const size_t batch = task / each;
    const size_t first = task % each * kTaskItems;
    team.For(Least(items - first, kTaskItems), [&](size_t i) { body(batch, first + i); });
  }

  // Runs some tasks on the calling thread. No vector unit helps a body, so this is compiled once.
  [[gnu::noinline]] void RunInTurn(Range some) const {
    const size_t each = CeilDiv(items, kTaskItems);
    for (size_t task = some.begin; task < some.end; ++task) {
      const size_t first = task % each * kTaskItems;
      for (size_t i = first; i < Least(first + kTaskItems, items); ++i) body(task / each, i);
    }
  }

  size_t batches = 0;
  size_t items = 0;
  Body body;
};

// A word that kernels set on meeting a value which no sound data set holds. They go on with a
// harmless value in its place. It is the one value that several tasks may write.
struct DamageFlag {
  SLUICE_PORTABLE void Raise() const { *word = 1; }

  uint32_t* word = nullptr;
};

// The first index in `range` of which `before` is false. It is true of a prefix of the range.
template <typename Before>
SLUICE_PORTABLE size_t PartitionPoint(Range range, const Before& before) {
  while (range.size() > 0) {
    const size_t middle = range.begin + (range.size() / 2);
    range = before(middle) ? Range{middle + 1, range.end} : Range{range.begin, middle};
  }
  return range.begin;
}

// The first index in `range` whose value is not below `value`. The values ascend.
template <typename T>
SLUICE_PORTABLE size_t LowerBound(const T* values, Range range, const T& value) {
  return PartitionPoint(range, [&](size_t i) { return values[i] < value; });
}

}  // namespace sluice::portable
