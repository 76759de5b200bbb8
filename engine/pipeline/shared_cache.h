#pragma once

#include <optional>

#include "engine/pipeline/plan.h"
#include "engine/rows/kept_rows.h"
#include "net/ranks/channel.h"

namespace sluice {

// One copy, for all the ranks of a host, of what each would otherwise keep for itself: the feature
// rows if they stay in the host's memory, and as much of the files as the plans have room for.
// Each rank reads its share of it from the disk.
struct SharedCache {
  // All the ranks of `host` call it. `scanner` borrows the files' bytes. Where memory cannot be
  // shared, it says so and is empty.
  SharedCache(Channel& host, Scanner& scanner, const Graph& graph, const LoaderPlan& plan,
              Device& device);

  Payload memory;
  std::optional<KeptRows> rows;
};

}  // namespace sluice
