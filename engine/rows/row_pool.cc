#include "engine/rows/row_pool.h"

#include <algorithm>
#include "storage/dataset/manifest.h"

namespace sluice {
namespace {

uint64_t StoredLabelBytes(const DatasetInfo& info) {
  return info.label_kind == LabelKind::kNone ? 0 : LabelBytes(info);
}

}  // namespace

uint64_t RowPool::Footprint(const DatasetInfo& info, uint64_t slots) {
  return BufferManager::Charge(slots * FeatureRowBytes(info)) +
         BufferManager::Charge(slots * StoredLabelBytes(info));
}

RowPool::RowPool(BufferManager& memory, const Graph& dataset, uint64_t slots)
    : dataset_(dataset),
      feature_bytes_(dataset.features().row_bytes()),
      label_bytes_(StoredLabelBytes(dataset.info())),
      features_(memory.Allocate(slots * feature_bytes_, "the features")),
      labels_(memory.Allocate(slots * label_bytes_, "the labels")) {}

void RowPool::ReadAll(Scanner& scanner) {
  const auto read = [&](std::string_view name, const Buffer& out) {
    if (out.size() == 0) return;
    ScanBytes(scanner, dataset_.column(name).file(), {0, out.size()},
              [next = out.data()](std::span<const std::byte> bytes) mutable {
                next = std::ranges::copy(bytes, next).out;
              });
  };
  read(column::kFeatures, features_);
  read(column::kLabels, labels_);
}

void RowPool::Read(Scanner& scanner, std::span<const uint64_t> keys, int shift) {
  const auto read = [&](std::string_view name, uint64_t row_bytes, const Buffer& out) {
    if (row_bytes > 0)
      ScatterRows(scanner, dataset_.column(name).file(), row_bytes, {keys, out.data(), shift});
  };
  read(column::kFeatures, feature_bytes_, features_);
  read(column::kLabels, label_bytes_, labels_);
}

}  // namespace sluice
