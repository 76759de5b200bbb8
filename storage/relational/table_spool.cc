#include "storage/relational/table_spool.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "storage/import/journal.h"
#include "storage/import/origins.h"

namespace sluice {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KeyStats, present, integers, ascending, smallest, largest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SpooledKeys, ids, stats, mapping, nodes, shift)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SpooledExamples, file, class_of_code)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SpooledTable, rows, keys, examples, origins, times, weights,
                                   cells, latest)

SpoolFileWriter::SpoolFileWriter(TableSpool& spool, uint64_t buffer_bytes)
    : BlockFileWriter(spool.resources_, spool.StemOf(++spool.last_file_), buffer_bytes,
                      Lifetime::kScratch),
      spool_(spool),
      number_(spool.last_file_) {}

SpoolFile SpoolFileWriter::Close() {
  spool_.Open(number_, Finish());
  return number_;
}

Json TableSpool::Save() const { return {{"tables", tables_}, {"files", records_}}; }

void TableSpool::Load(const Json& saved) {
  saved.at("tables").get_to(tables_);
  for (const auto& [number, record] : saved.at("files").get<std::map<SpoolFile, FileRecord>>()) {
    Open(number, record);
    last_file_ = number;
  }
}

Path TableSpool::StemOf(SpoolFile number) const {
  return folder_ / fmt::format("spool-{}", number);
}

void TableSpool::Open(SpoolFile number, const FileRecord& record) {
  files_[number] = BlockFile::Open(resources_, StemOf(number), record, Lifetime::kScratch);
  records_[number] = record;
}

const BlockFile* TableSpool::file(SpoolFile number) const {
  return number == kNoSpoolFile ? nullptr : files_.at(number).get();
}

std::string TableSpool::Where(const SpooledTable& table, uint64_t row) const {
  return OriginOf(resources_.memory, *files_.at(table.origins), row);
}

std::string TableSpool::QuoteKey(const SpooledKeys& keys, uint64_t row) const {
  if (keys.ids == kNoSpoolFile) return Quote(Cell::Unsigned(keys.shift + row));
  KeyCursor cursor(resources_.memory, *files_.at(keys.ids), kLeastStreamBuffer);
  std::span<const Cell> block = cursor.Next();
  for (; !block.empty() && row >= block.size(); block = cursor.Next()) row -= block.size();
  return block.empty() ? "" : Quote(block[row]);
}

uint64_t BufferBytesForEach(const BufferManager& memory, size_t count) {
  return std::clamp(std::bit_floor(memory.available() / (16 * std::max<size_t>(count, 4))),
                    kLeastStreamBuffer, MiB(4));
}

NodeCursor::NodeCursor(const TableSpool& spool, const SpooledKeys& keys, uint64_t buffer_bytes)
    : shift_(keys.mapping == SpooledKeys::Mapping::kListed ? 0 : keys.shift),
      block_(spool.resources().memory.AllocateArray<NodeId>(kKeysPerBlock, "a batch of nodes")) {
  if (keys.mapping == SpooledKeys::Mapping::kCounted) return;
  const SpoolFile file = keys.mapping == SpooledKeys::Mapping::kListed ? keys.nodes : keys.ids;
  stream_ = StreamOf(spool.resources().memory, *spool.file(file), buffer_bytes);
}

void NodeCursor::Refill() {
  next_ = 0;
  if (!stream_) {
    std::iota(block_.begin(), block_.end(), shift_);
    size_ = block_.size();
    shift_ += size_;
    return;
  }
  const std::span<NodeId> nodes = ReadIntegerKeys(*stream_, block_.span().first<kKeysPerBlock>());
  for (NodeId& node : nodes) node += node == kNoNode ? 0 : shift_;
  size_ = nodes.size();
}

ValueCursor::ValueCursor(BufferManager& memory, const BlockFile* file, size_t value_bytes,
                         uint64_t buffer_bytes) {
  if (file == nullptr) return;
  stream_ = StreamOf(memory, *file, buffer_bytes);
  spare_ = memory.Allocate(value_bytes, "a row");
}

}  // namespace sluice
