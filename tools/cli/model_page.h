// The section of a run's page that says how good its model is.
#pragma once

#include <string>

#include "sluice/train.h"

namespace sluice::cli {

// Advice, the scores beside the trivial answer's, the scores by label and the confusion, as HTML.
std::string ModelSection(const RunInfo& run);

}  // namespace sluice::cli
