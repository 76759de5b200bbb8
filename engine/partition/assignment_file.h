// Assignments as users' files: tables of node and part, and METIS's one part to a line.
#pragma once

#include <span>

#include "engine/partition/job.h"
#include "sluice/formats.h"
#include "storage/dataset/graph.h"
#include "storage/output/result_file.h"

namespace sluice::partition {

// Fills `parts`, and returns one more than the largest. Each node must have one part, below
// `limit`. It works in whatever memory is free, and at least LeastNodeListMemory.
uint32_t ReadAssignment(const Resources& resources, const Graph& dataset, const Path& file,
                        const ReadOptions& options, uint32_t limit, std::span<Part> parts);

ResultSpec AssignmentSpec(const Graph& dataset, const Path& file, uint32_t parts);
uint64_t AssignmentFootprint(const Sizes& sizes, const Graph& dataset, const ResultSpec& spec,
                             IoBackend io);
// Writes `assignment`, with the rows in the order of the users' ids.
void WriteAssignment(const Job& job, const Graph& dataset, const ResultSpec& spec,
                     const Saved& assignment);

}  // namespace sluice::partition
