#pragma once

#include "sluice/cluster.h"
#include "storage/resources.h"

namespace sluice {

ServeReport Serve(const Resources& resources, const Path& dataset_folder, const ServeOptions& given,
                  const NetworkOptions& network);

}  // namespace sluice
