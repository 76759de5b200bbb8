#pragma once

#include "sluice/cluster.h"
#include "storage/resources.h"

namespace sluice {

ServeReport Serve(const Resources& resources, const Path& dataset, const ServeOptions& options,
                  const NetworkOptions& network);

}  // namespace sluice
