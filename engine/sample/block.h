#pragma once

#include <cstdint>

#include "engine/kernels/edges.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

// The arrays of one hop. Edges says what each is.
struct Block {
  // `place` takes a span of each array, and returns where the kernels will find its values.
  template <typename Place>
  Edges View(const Place& place) const {
    return {.sources = offsets.size() - 1,
            .destinations = scales.size(),
            .count = source_at.size(),
            .starts = place(starts.span()),
            .source_at = place(source_at.span()),
            .factors = place(factors.span()),
            .scales = place(scales.span()),
            .own_rows = place(own_rows.span()),
            .offsets = place(offsets.span()),
            .targets = place(targets.span()),
            .places = place(places.span())};
  }

  Array<uint32_t> starts;
  Array<uint32_t> source_at;
  Array<float> factors;
  Array<float> scales;
  Array<uint32_t> own_rows;
  Array<uint32_t> offsets;
  Array<Target> targets;
  Array<uint32_t> places;
};

}  // namespace sluice
