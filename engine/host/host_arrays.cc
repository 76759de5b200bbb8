#include "engine/host/host_arrays.h"

#include <algorithm>

#include "engine/nn/objective.h"

namespace sluice {
namespace {

template <typename T>
SharedArray<int64_t> SharedCopyOf(std::span<const T> values) {
  SharedArray<int64_t> copy = NewSharedArray<int64_t>(values.size());
  std::ranges::copy(values, copy.values.begin());
  return copy;
}

}  // namespace

uint64_t InputsFootprint(const InputList& list) {
  const uint64_t for_each_input = list.timed ? 2 : 1;
  return sizeof(int64_t) *
         ((for_each_input * list.batch_size()) + (list.links() ? list.most_seeds() : 0));
}

SubgraphInputs WriteInputs(const InputList& list, std::span<const uint64_t> inputs,
                           std::span<const Time> times, std::span<const uint32_t> places) {
  SubgraphInputs out{.ids = SharedCopyOf(inputs), .times = SharedCopyOf(times)};
  if (!list.links()) return out;
  out.sources = SharedCopyOf(places.first(list.Sources(inputs.size())));
  out.destinations = SharedCopyOf(places.subspan(list.Sources(inputs.size())));
  return out;
}

void WriteLabel(LabelKind kind, uint32_t width, std::span<const std::byte> stored, size_t row,
                std::span<int64_t> classes, std::span<float> targets) {
  if (kind == LabelKind::kClass) {
    classes[row] = *reinterpret_cast<const int32_t*>(stored.data());
    return;
  }
  const Labels labels(kind, width, stored);
  for (size_t c = 0; c < width; ++c) {
    targets[(row * width) + c] =
        kind == LabelKind::kReal ? labels.RealsOf(0)[c] : static_cast<float>(labels.Has(0, c));
  }
}

}  // namespace sluice
