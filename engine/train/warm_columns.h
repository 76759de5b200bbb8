// Which of an earlier run's inputs and outputs stand for those of a new one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/run/run_state.h"
#include "storage/dataset/schema.h"

namespace sluice {

// For each of the new run's columns, the earlier run's.
struct ColumnMatch {
  static constexpr size_t kNone = SIZE_MAX;

  // The earlier run took `factor` times the new run's value, plus `shift`.
  struct Source {
    size_t index = kNone;
    double factor = 1;
    double shift = 0;
  };

  // Each column is its own source.
  static ColumnMatch Identity(size_t columns);

  size_t found() const;

  std::vector<Source> sources;
};

struct RunColumns {
  const RunConfig& config;
  const Schema& schema;
};

// Features go by name and category, and if a side has no names, by position. Learned inputs follow.
ColumnMatch MatchInputs(const RunColumns& before, const RunColumns& now);
// Classes and labels go by name. So do real columns, unless a side has none. None match if the
// kinds of label differ.
ColumnMatch MatchOutputs(const RunColumns& before, const RunColumns& now);

}  // namespace sluice
