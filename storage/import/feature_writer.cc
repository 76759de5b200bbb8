#include "storage/import/feature_writer.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "storage/base/shares.h"
#include "storage/dataset/manifest.h"
#include "storage/format/float_codec.h"
#include "storage/format/parallel_stream.h"

namespace sluice {
namespace {

// Calls `body` with some whole rows of `rows` at a time, on every thread.
template <typename Body>
void ShareRows(ThreadPool& pool, std::span<float> rows, size_t dim, const Body& body) {
  ForEachShare(pool, rows.size() / dim, dim * sizeof(float),
               [&](Range share) { body(rows.subspan(share.begin * dim, share.size() * dim)); });
}

}  // namespace

size_t ParallelBatchRows(const Resources& resources, const DatasetInfo& info) {
  const uint64_t rows = ParallelBatchBytes(resources) / (info.feature_dim * sizeof(float));
  return std::max<uint64_t>(std::min(rows, info.nodes), 1);
}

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
      batch_rows_(ParallelBatchRows(resources, info)),
      buffer_bytes_(StreamBufferBytes(resources.memory)),
      writer_(resources, ColumnPath(folder, column::kFeatures), buffer_bytes_) {
  if (schema.scaling != FeatureScaling::kStandard) return;
  resources.scratch.Require(BlockFile::BytesOnDisk(info.nodes * dim_ * sizeof(float)));
  waiting_ = std::make_unique<BlockFileWriter>(resources, buffer_bytes_);
  moments_.resize(dim_);
}

void FeatureWriter::Append(std::span<float> rows, bool complete) {
  ThreadPool& pool = resources_.pool;
  if (!complete && !schema_.filled) {
    std::atomic<bool> has_nan = false;
    ShareRows(pool, rows, dim_, [&](std::span<float> some) {
      if (std::ranges::any_of(some, [](float value) { return std::isnan(value); })) has_nan = true;
    });
    schema_.filled = has_nan;
  }
  if (waiting_) {
    Measure(rows);
    AppendInParallel(pool, *waiting_, std::as_bytes(rows));
    return;
  }
  if (!complete || schema_.scaling != FeatureScaling::kNone) {
    ShareRows(pool, rows, dim_, [&](std::span<float> some) { ScaleRows(schema_, dim_, some); });
  }
  Store(rows);
}

void FeatureWriter::Store(std::span<const float> values) {
  AppendInParallel(resources_.pool, writer_, values.size(), ElementBytes(type_),
                   [&](Range some, std::byte* out) {
                     EncodeFloats(values.subspan(some.begin, some.size()), type_, out);
                   });
}

inline void FeatureWriter::Moments::Add(float value) {
  if (std::isnan(value)) return;
  if (count++ == 0) origin = value;
  binary &= value == 0 || value == 1;
  const double offset = value - origin;
  sum += offset;
  squares += offset * offset;
}

// A sum of floats depends on its order, so threads divide the columns and never the rows.
void FeatureWriter::Measure(std::span<const float> rows) {
  constexpr size_t kColumnsAtOnce = 4;  // Their sums need not wait for one another.
  const size_t groups = CeilDiv(dim_, kColumnsAtOnce);
  ForEachShare(resources_.pool, groups, rows.size_bytes() / groups, [&](Range share) {
    for (size_t group = share.begin; group < share.end; ++group) {
      const size_t first = group * kColumnsAtOnce;
      const size_t count = std::min(kColumnsAtOnce, dim_ - first);
      std::array<Moments, kColumnsAtOnce> own;  // A copy shares no cache line with another task's.
      std::copy_n(&moments_[first], count, own.begin());
      for (size_t at = first; at < rows.size(); at += dim_) {
        for (size_t i = 0; i < count; ++i) own[i].Add(rows[at + i]);
      }
      std::copy_n(own.begin(), count, &moments_[first]);
    }
  });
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
  const auto batch = resources_.memory.AllocateArray<float>(batch_rows_ * dim_, "rows");
  // One outlier among billions of nodes can lie more deviations out than f16 counts.
  const float largest = LargestValue(type_);
  while (const size_t bytes =
             ReadInParallel(resources_.pool, *stream, std::as_writable_bytes(batch.span()))) {
    resources_.monitor.CheckStop();
    resources_.monitor.Report({"standardising", "bytes", stream->position(), file->bytes()});
    const std::span<float> rows = batch.span().first(bytes / sizeof(float));
    ShareRows(resources_.pool, rows, dim_, [&](std::span<float> some) {
      ScaleRows(schema_, dim_, some);
      for (float& value : some) value = std::clamp(value, -largest, largest);
    });
    Store(rows);
  }
}

FileRecord FeatureWriter::Finish() {
  if (waiting_) Standardise();
  return writer_.Finish();
}

}  // namespace sluice
