#include "storage/ids/stored_ids.h"

#include <algorithm>
#include <utility>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/ids/id_order.h"
#include "storage/input/cell.h"

namespace sluice {

IdWriter::IdWriter(const Resources& resources, const Path& folder, uint64_t buffer_bytes)
    : IdWriter(resources, ColumnPath(folder, column::kIds), ColumnPath(folder, column::kIdOffsets),
               buffer_bytes) {}

IdWriter::IdWriter(const Resources& resources, Path text_stem, Path offsets_stem,
                   uint64_t buffer_bytes)
    : resources_(resources),
      text_stem_(std::move(text_stem)),
      offsets_stem_(std::move(offsets_stem)),
      buffer_bytes_(buffer_bytes) {}

NodeId IdWriter::Add(uint64_t id) {
  // Ids that go on counting need no text.
  if (!text_ && size_ > 0 && id == first_ + size_ && id <= INT64_MAX && size_ + 1 < kMaxNodes)
    return size_++;
  Digits spare;
  return Add(TextOf(Cell::Unsigned(id), spare));
}

NodeId IdWriter::Add(std::string_view id) {
  // The last number is kept free, so that a count of nodes is as wide as a node.
  if (size_ + 1 == kMaxNodes) Fail(ErrorKind::kInput, "the graph reaches the limit of 2^40 nodes");
  integers_ = integers_ && IntegerOf(id);
  longest_ = std::max<uint32_t>(longest_, id.size());
  if (!text_) {
    const auto value = integers_ ? ParseCanonical(id) : std::nullopt;
    if (size_ == 0) first_ = value.value_or(0);
    if (value == first_ + size_) return size_++;
    text_.emplace(resources_, text_stem_, buffer_bytes_);
    offsets_.emplace(resources_, offsets_stem_, buffer_bytes_);
    offsets_->AppendValue(uint64_t{0});
    for (NodeId node = 0; node < size_; ++node) Store(std::to_string(first_ + node));
  }
  Store(id);
  return size_++;
}

void IdWriter::Store(std::string_view id) {
  if (!text_ || !offsets_) return;
  text_->Append(BytesOf(id));
  offsets_->AppendValue(text_->bytes());
}

void IdWriter::Finish(Manifest& manifest) {
  manifest.info.nodes = size_;
  if (!text_ || !offsets_) {
    manifest.info.id_kind = IdKind::kRow;
    manifest.first_id = first_;
    return;
  }
  manifest.info.id_kind = integers_ ? IdKind::kInteger : IdKind::kText;
  manifest.longest_id = longest_;
  manifest.columns[std::string(column::kIds)] = text_->Finish();
  manifest.columns[std::string(column::kIdOffsets)] = offsets_->Finish();
}

IdMap IdWriter::Finish() {
  if (!text_ || !offsets_) return {.kind = IdKind::kRow, .count = size_, .first = first_};
  const auto open = [&](BlockFileWriter& writer, const Path& stem, Column values) {
    values.stored = BlockFile::Open(resources_, stem, writer.Finish());
    return values;
  };
  return {.kind = integers_ ? IdKind::kInteger : IdKind::kText,
          .count = size_,
          .longest = longest_,
          .text = open(*text_, text_stem_, {ElementType::kByte, text_->bytes(), 1}),
          .offsets = open(*offsets_, offsets_stem_, {ElementType::kUint64, size_ + 1, 1})};
}

IdCursor::IdCursor(BufferManager& memory, IdMap ids) : ids_(std::move(ids)) {
  if (ids_.kind == IdKind::kRow) return;
  text_ = StreamOf(memory, ids_.text.file(), kLeastStreamBuffer);
  offsets_ = StreamOf(memory, ids_.offsets.file(), kLeastStreamBuffer);
  offsets_->Skip(sizeof(uint64_t));
}

std::string_view IdCursor::IdOf(NodeId node) {
  if (!text_) return id_ = std::to_string(ids_.first + node);
  for (; node_ <= node; ++node_) {
    uint64_t end = 0;
    offsets_->ReadValue(end);
    const uint64_t size = end - text_->position();
    if (size == 0 || size > kMaxIdBytes || end > ids_.text.bytes())
      FailIdOffsets(ids_.offsets.file());
    id_.resize(size);
    text_->Read(std::as_writable_bytes(std::span(id_)));
  }
  return id_;
}

NodeId IdCursor::Find(std::string_view id) {
  if (!text_) return RowOf(id, ids_.first, ids_.count);
  while (node_ < ids_.count && IdLess(id_, id)) IdOf(node_);
  return id_ == id ? node_ - 1 : kNoNode;
}

NodeId RowOf(std::string_view id, uint64_t first, uint64_t nodes) {
  const auto value = ParseCanonical(id);
  return value && *value >= first && *value - first < nodes ? *value - first : kNoNode;
}

void FailIdOffsets(const BlockFile& offsets) {
  Fail(ErrorKind::kDamaged, "{}: is damaged: it is out of order; import it again",
       offsets.data().path().string());
}

}  // namespace sluice
