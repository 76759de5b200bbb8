// A slow and obvious sampler of typed graphs, and a form of a batch that can be compared with it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "engine/batch/batch.h"
#include "engine/batch/batch_spec.h"
#include "tests/support/plain_tables.h"

namespace sluice::test {

// The arrays of a typed batch that are not empty, by names such as "hop 0 edges 2 ages". A float is
// given as its bits.
using NamedArrays = std::map<std::string, std::vector<uint64_t>>;

NamedArrays NameArrays(const TypedBatch& batch);

// What the batch of that index must hold, if it has these seeds. Of `spec` it uses the sampling and
// the keys. It looks at every edge of a list, and does not count on their order in time.
NamedArrays SampleSlowly(const PlainTables& tables, const BatchSpec& spec, uint64_t index,
                         const std::vector<TimedNode>& seeds);

// Empty if the two are equal, and otherwise the first array that differs.
std::string FirstDifference(const NamedArrays& actual, const NamedArrays& expected);

}  // namespace sluice::test
