#include "engine/typed/field_fitter.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "engine/kernels/portable/encode.h"

namespace sluice {
namespace {

// `spread` as a unit, or 1 if a float cannot divide by it.
float UnitOfSpread(double spread) {
  const double largest = std::numeric_limits<float>::max();
  return spread < std::numeric_limits<float>::min() ? 1
                                                    : static_cast<float>(std::min(spread, largest));
}

}  // namespace

FieldFitter::FieldFitter(const Resources& resources, std::span<const Field> fields,
                         uint64_t most_rows)
    : moments_(resources.memory.AllocateArray<ExactMoments>(fields.size(), "scaling numbers")) {
  std::ranges::fill(moments_, ExactMoments{});
  for (const Field& field : fields) encoders_.push_back({field.name, field.encoding, field.width});
  if (std::ranges::any_of(encoders_, &FieldEncoder::coded)) {
    codes_.emplace(resources, most_rows * 2 * CellsOf(fields));
  }
}

void FieldFitter::Add(std::span<const uint32_t> cells) {
  for (size_t field = 0; field < encoders_.size(); ++field) {
    const FieldEncoder& encoder = encoders_[field];
    if (encoder.coded()) {
      AddCodes(field, cells.first(encoder.width));
    } else {
      AddNumbers(field, cells.first(encoder.width));
    }
    cells = cells.subspan(encoder.width);
  }
}

void FieldFitter::AddCodes(uint64_t field, std::span<const uint32_t> cells) {
  if (!codes_) return;
  if (encoders_[field].encoding != ColumnEncoding::kText) {
    codes_->Add((field << 32) | cells[0]);
    return;
  }
  for (const uint32_t pair : cells) {
    for (const uint32_t word : {pair & 0xFFFF, pair >> 16}) {
      if (word != 0) codes_->Add((field << 32) | word);
    }
  }
}

void FieldFitter::AddNumbers(size_t field, std::span<const uint32_t> cells) {
  const ColumnEncoding encoding = encoders_[field].encoding;
  for (const uint32_t cell : cells) {
    const auto value = std::bit_cast<float>(cell);
    if (!std::isfinite(value) || (encoding == ColumnEncoding::kVector && value == 0)) continue;
    moments_[field].Add(encoding == ColumnEncoding::kLog ? portable::SignedLog(value) : value);
  }
}

void FieldFitter::ChooseRows() {
  if (!codes_) return;
  std::vector<uint64_t> distinct(encoders_.size());
  codes_->Finish([&](uint64_t key, uint64_t count) {
    ++distinct[key >> 32];
    std::vector<uint32_t>& vocabulary = encoders_[key >> 32].vocabulary;
    if (count >= kLeastCount && vocabulary.size() <= kMostVocabulary) {
      vocabulary.push_back(static_cast<uint32_t>(key));
    }
  });
  for (size_t field = 0; field < encoders_.size(); ++field) {
    FieldEncoder& encoder = encoders_[field];
    std::ranges::sort(encoder.vocabulary);
    if (encoder.encoding == ColumnEncoding::kHash || encoder.vocabulary.size() > kMostVocabulary) {
      encoder.vocabulary.clear();
      encoder.buckets =
          std::clamp(std::bit_ceil(2 * distinct[field]), kFewestBuckets, kMostBuckets);
    }
  }
}

std::vector<FieldEncoder> FieldFitter::Finish() {
  ChooseRows();
  codes_.reset();
  for (size_t field = 0; field < encoders_.size(); ++field) {
    const auto [count, mean, variance] = moments_[field].Summarise();
    if (count == 0) continue;
    FieldEncoder& encoder = encoders_[field];
    if (encoder.encoding == ColumnEncoding::kVector) {
      // A vector keeps its direction and its zeros. Its unit is the typical size of the rest.
      encoder.unit = UnitOfSpread(std::sqrt(variance + (mean * mean)));
    } else {
      encoder.centre = static_cast<float>(mean);
      encoder.unit = UnitOfSpread(std::sqrt(variance));
    }
  }
  return std::move(encoders_);
}

}  // namespace sluice
