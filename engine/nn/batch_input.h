#pragma once

#include <ranges>

#include "engine/batch/batch.h"
#include "engine/nn/model.h"

namespace sluice {

// What a model reads of a batch that has its rows and is on its device. It points into the batch.
inline ModelInput ModelInputOf(const Batch& batch) {
  if (!batch.typed.hops.empty()) return {.typed = &batch.typed};
  ModelInput input{.gathered = batch.input().sums,
                   .normalisers = batch.input().normalisers.placed(),
                   .deferred = batch.input().deferred.get()};
  for (const auto& hop : batch.hops | std::views::reverse) input.hops.push_back(hop.front().View());
  return input;
}

}  // namespace sluice
