#include "storage/import/feature_writer.h"

#include <algorithm>
#include <cmath>

#include "storage/format/block_stream.h"
#include "storage/format/float_codec.h"

namespace sluice {

void ScaleRows(const Schema& schema, uint32_t dim, std::span<float> rows) {
  for (size_t at = 0; at < rows.size(); at += dim) {
    const std::span<float> row = rows.subspan(at, dim);
    if (schema.scaling == FeatureScaling::kStandard) {
      for (size_t i = 0; i < dim; ++i) {
        const FeatureColumn& column = schema.columns[i];
        row[i] = static_cast<float>((row[i] - column.mean) / column.deviation);
        if (row[i] == 0 && schema.filled && column.category.empty()) row[i] = -0.0F;
      }
    }
    for (float& value : row) value = std::isnan(value) ? 0 : value;
    if (schema.scaling != FeatureScaling::kL1 && schema.scaling != FeatureScaling::kL2) continue;
    const bool l1 = schema.scaling == FeatureScaling::kL1;
    double total = 0;
    for (const double value : row) total += l1 ? std::abs(value) : value * value;
    if (total == 0) continue;
    const double norm = l1 ? total : std::sqrt(total);
    for (float& value : row) value = static_cast<float>(value / norm);
  }
}

FeatureWriter::FeatureWriter(const Resources& resources, const Path& folder,
                             const DatasetInfo& info, Schema& schema, std::vector<bool> scalars)
    : resources_(resources),
      dim_(info.feature_dim),
      type_(info.feature_type),
      schema_(schema),
      scalars_(std::move(scalars)),
      buffer_bytes_(StreamBufferBytes(resources.memory)),
      writer_(resources, ColumnPath(folder, column::kFeatures), buffer_bytes_) {
  if (schema.scaling != FeatureScaling::kStandard) return;
  resources.scratch.Require(BlockFile::BytesOnDisk(info.nodes * dim_ * sizeof(float)));
  waiting_ = std::make_unique<BlockFileWriter>(resources, buffer_bytes_);
  moments_.resize(dim_);
}

void FeatureWriter::Append(std::span<float> rows, bool complete) {
  if (!complete && !schema_.filled) {
    schema_.filled = std::ranges::any_of(rows, [](float value) { return std::isnan(value); });
  }
  if (waiting_) {
    Measure(rows);
    waiting_->AppendValues(rows);
    return;
  }
  if (!complete || schema_.scaling != FeatureScaling::kNone) ScaleRows(schema_, dim_, rows);
  Store(rows);
}

void FeatureWriter::Store(std::span<const float> values) {
  const size_t width = ElementBytes(type_);
  while (!values.empty()) {
    const size_t count = std::min(values.size(), writer_.Space().size() / width);
    EncodeFloats(values.first(count), type_, writer_.Space().data());
    writer_.Advance(count * width);
    values = values.subspan(count);
  }
}

void FeatureWriter::Measure(std::span<const float> rows) {
  for (size_t at = 0; at < rows.size(); at += dim_) {
    for (size_t i = 0; i < dim_; ++i) {
      const float value = rows[at + i];
      if (std::isnan(value)) continue;
      Moments& moments = moments_[i];
      if (moments.count++ == 0) moments.origin = value;
      moments.binary &= value == 0 || value == 1;
      const double offset = value - moments.origin;
      moments.sum += offset;
      moments.squares += offset * offset;
    }
  }
}

void FeatureWriter::Standardise() {
  schema_.columns.resize(dim_);
  for (size_t i = 0; i < dim_; ++i) {
    const Moments& moments = moments_[i];
    FeatureColumn& column = schema_.columns[i];
    if (!column.category.empty() || moments.count == 0) continue;
    if (!scalars_.empty() && (!scalars_[i] || moments.binary)) continue;
    const double shift = moments.sum / static_cast<double>(moments.count);
    const double variance =
        (moments.squares / static_cast<double>(moments.count)) - (shift * shift);
    column.mean = moments.origin + shift;
    column.deviation = variance > 0 ? std::sqrt(variance) : 1;
  }
  const auto file = waiting_->FinishAndOpen();
  const auto stream = StreamOf(resources_.memory, *file, buffer_bytes_);
  const auto batch = resources_.memory.AllocateArray<float>(FeatureBatchRows(dim_) * dim_, "rows");
  // One outlier among billions of nodes can lie more deviations out than f16 counts.
  const float largest = LargestValue(type_);
  while (const size_t bytes = stream->Read(std::as_writable_bytes(batch.span()))) {
    resources_.monitor.CheckStop();
    resources_.monitor.Report({"standardising", "bytes", stream->position(), file->bytes()});
    const std::span<float> rows = batch.span().first(bytes / sizeof(float));
    ScaleRows(schema_, dim_, rows);
    for (float& value : rows) value = std::clamp(value, -largest, largest);
    Store(rows);
  }
}

FileRecord FeatureWriter::Finish() {
  if (waiting_) Standardise();
  return writer_.Finish();
}

}  // namespace sluice
