#pragma once

#include <optional>

#include "engine/train/link_part.h"
#include "engine/train/node_part.h"
#include "engine/train/table_part.h"

namespace sluice {

struct LoopParts {
  TrainingStrategy& strategy;
  TablePart* table = nullptr;
  const LinkPart* links = nullptr;
  NodePart* nodes = nullptr;  // A job has either links or nodes.
};

// What the loop allocates, but for what the parts count themselves.
uint64_t LoopFootprint(const TrainingJob& job);

// Creates or resumes the run, and takes it to its end. After an error that leaves a state worth
// saving, `saved` is the step that it saved.
TrainReport RunLoop(const TrainingJob& job, const LoopParts& parts, bool resumes,
                    std::optional<uint64_t>& saved);

}  // namespace sluice
