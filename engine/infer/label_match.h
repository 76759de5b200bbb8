// Two imports may number the same labels differently. A model's outputs are therefore matched with
// a data set's labels by name before they are scored.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/node/label_summary.h"

namespace sluice {

// The labels of a model or of a data set.
struct NamedLabels {
  LabelKind kind = LabelKind::kNone;
  std::vector<std::string> names;  // One for each class, label or column of real values.
};

// Orders a model's outputs as the data set orders its labels. Classes that only the model has come
// after those, and a class that only the data set has is never predicted.
class LabelMatch {
 public:
  // Throws kInput, naming `dataset`, if its labels are not those that the model predicts.
  LabelMatch(const NamedLabels& model, const NamedLabels& stored, const Path& dataset);

  uint32_t columns() const { return outputs_.size(); }
  // The classes that only the data set has.
  const std::vector<std::string>& unknown_classes() const { return unknown_; }

  // Gives a summary of the data set's labels the classes that only the model has.
  void Widen(BufferManager& memory, LabelSummary& summary) const;
  // Fills `out`, which has columns() floats, from one row of the model's outputs.
  void Reorder(const float* outputs, std::span<float> out) const;

 private:
  static constexpr uint32_t kNoOutput = UINT32_MAX;

  std::vector<uint32_t> outputs_;  // The model's output for each column, or kNoOutput.
  std::vector<std::string> unknown_;
  std::vector<std::string> added_;  // The names of the last columns, which only the model has.
};

}  // namespace sluice
