// Learns the scales and vocabularies of some fields from their rows of cells. The order of the rows
// decides nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/typed/encoders.h"
#include "engine/typed/exact_moments.h"
#include "engine/typed/key_counter.h"

namespace sluice {

class FieldFitter {
 public:
  // A value or a word has an embedding of its own if it is in this many rows.
  static constexpr uint64_t kLeastCount = 10;
  // A field with more such values than this is hashed.
  static constexpr size_t kMostVocabulary = 4096;
  // A hashed field has two to four buckets for each of its values, within these limits.
  static constexpr uint64_t kFewestBuckets = 64;
  static constexpr uint64_t kMostBuckets = 16384;

  // The fitter takes KeyCounter::Footprint if any field has codes.
  FieldFitter(const Resources& resources, std::span<const Field> fields, uint64_t most_rows);

  void Add(std::span<const uint32_t> cells);
  // Returns an encoder for each field. Call it once.
  std::vector<FieldEncoder> Finish();

 private:
  void AddCodes(uint64_t field, std::span<const uint32_t> cells);
  void AddNumbers(size_t field, std::span<const uint32_t> cells);
  void ChooseRows();

  std::vector<FieldEncoder> encoders_;
  Array<ExactMoments> moments_;
  std::optional<KeyCounter> codes_;  // A key is a field's index, and then a code.
};

}  // namespace sluice
