#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/batch/batch_spec.h"
#include "engine/remote/row_fetcher.h"

namespace sluice {

// Some of the batches of a spec, as a batch server is asked for them.
struct BatchRequest {
  // Asks for the batches from position `first` on. The spec's seeds are the split's, or the part's.
  BatchRequest(const BatchSpec& wanted, Split split, uint64_t first,
               const std::optional<PartChoice>& part = {});

  // What the server must know of a job on links, or of one with learned inputs.
  struct Setting {
    std::optional<LinkChoice> links;
    bool learned = false;
  };
  void Apply(const Setting& setting);

  BatchSpec spec;
  SampleCall call;
  Range positions;
};

// Fetches batches from a batch server. Thread-safe.
struct BatchClient {
  // Returns the first batches of `positions`, at least one, with their sums. That takes two calls.
  // The first brings the samples. The second asks once for each of their rows that the trainer's
  // cache lacks, so the server need know nothing of that cache. Typed batches come whole, in one
  // call.
  std::vector<Batch> Fetch(Client& client, const BatchRequest& request, Range positions,
                           const std::stop_token& stop) const;

  const Graph& dataset;
  RowFetcher::Context context;
  WindowPlan plan;
};

}  // namespace sluice
