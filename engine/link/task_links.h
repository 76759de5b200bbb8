// The links of a link view (storage/dataset/link_view.h), in the view's numbering.
#pragma once

#include <optional>

#include "engine/link/end_keys.h"

namespace sluice {

// The links of a split of the view's task, by source. The arguments outlive the result.
LinkSource LinksOfTask(BufferManager& memory, const Graph& view, Split split);

// The links that come before a held-out `split`. For any other, or none, they are the training and
// valid links, and every edge of the set that the task predicts. A link may come twice.
LinkSource KnownLinksOfTask(BufferManager& memory, const Graph& view, std::optional<Split> split);

// The variant of `view` that has its edges. It takes kReversesBytes of memory, and up to `spare`
// more.
Graph WithTrainingLinks(const Resources& resources, const Graph& view, uint64_t spare);

}  // namespace sluice
