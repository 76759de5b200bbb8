#pragma once

#include "engine/run/process_group.h"
#include "sluice/embed.h"
#include "storage/resources.h"

namespace sluice {

// Runs `embed`. With ranks, the monitor's stop must follow Ranks::failed too.
EmbedReport Embed(const Resources& resources, const Path& dataset, const EmbedOptions& options,
                  const ProcessGroup& group = {});

}  // namespace sluice
