// What the writers of both kinds of batch share: small arrays, a batch's inputs, and its labels.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "engine/sample/input_list.h"
#include "sluice/loader.h"

namespace sluice {

// An uninitialised array from the heap. Its bytes must have been reserved.
template <typename T>
SharedArray<T> NewSharedArray(uint64_t count) {
  if (count == 0) return {};
  const auto values = std::make_shared_for_overwrite<T[]>(count);
  return {{values.get(), count}, values};
}

// The most bytes that one batch's SubgraphInputs take.
uint64_t InputsFootprint(const InputList& list);

// `times` may be empty. For links, `places` has the place of each of InputSeeds::nodes.
SubgraphInputs WriteInputs(const InputList& list, std::span<const uint64_t> inputs,
                           std::span<const Time> times, std::span<const uint32_t> places);

// Writes a label, as it is stored, to that row of `classes` or of `targets`, which has `width`
// values in a row.
void WriteLabel(LabelKind kind, uint32_t width, std::span<const std::byte> stored, size_t row,
                std::span<int64_t> classes, std::span<float> targets);

}  // namespace sluice
