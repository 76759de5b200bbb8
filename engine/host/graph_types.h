#pragma once

#include "sluice/loader.h"
#include "storage/dataset/graph.h"

namespace sluice {

GraphTypes TypesOf(const Graph& graph);

}  // namespace sluice
