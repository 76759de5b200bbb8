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
            .destinations = normalisers.size(),
            .count = indices.size(),
            .indptr = place(indptr.span()),
            .indices = place(indices.span()),
            .edge_weights = place(edge_weights.span()),
            .normalisers = place(normalisers.span()),
            .own_rows = place(own_rows.span()),
            .offsets = place(offsets.span()),
            .targets = place(targets.span()),
            .places = place(places.span())};
  }

  Array<uint32_t> indptr;
  Array<uint32_t> indices;
  Array<float> edge_weights;
  Array<float> normalisers;
  Array<uint32_t> own_rows;
  Array<uint32_t> offsets;
  Array<Target> targets;
  Array<uint32_t> places;
};

}  // namespace sluice
