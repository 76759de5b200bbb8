#include "storage/import/origins.h"

#include "storage/format/block_stream.h"

namespace sluice {
namespace {

// An entry is followed by the text that goes before a line number, if that has changed.
struct Entry {
  uint64_t count;
  uint64_t first_line;
  uint64_t step;
  uint64_t prefix_bytes;
};

}  // namespace

void OriginWriter::Add(const TableInfo& table, std::span<const uint64_t> lines, bool consecutive) {
  std::string prefix = table.Where(0);
  prefix.pop_back();
  if (prefix != prefix_) {
    Flush();
    prefix_ = std::move(prefix);
    new_prefix_ = true;
  }
  for (size_t i = 0; i < lines.size(); ++i) {
    const uint64_t line = lines[i];
    if (count_ == 1) step_ = line - first_line_;
    if (line != first_line_ + (count_ * step_)) Flush();
    if (count_++ == 0) first_line_ = line;
    if (consecutive && count_ > 1 && step_ == 1) {
      count_ += lines.size() - i - 1;
      return;
    }
  }
}

void OriginWriter::Flush() {
  if (count_ == 0) return;
  writer_.AppendValue(Entry{count_, first_line_, step_, new_prefix_ ? prefix_.size() : 0});
  if (new_prefix_) writer_.Append(BytesOf(prefix_));
  new_prefix_ = false;
  count_ = 0;
}

std::string OriginOf(BufferManager& memory, const BlockFile& origins, uint64_t row) {
  const auto stream = StreamOf(memory, origins, kLeastStreamBuffer);
  std::string prefix;
  for (Entry entry{}; stream->ReadValue(entry); row -= entry.count) {
    if (entry.prefix_bytes > 0) {
      prefix.resize(entry.prefix_bytes);
      stream->Read(std::as_writable_bytes(std::span(prefix)));
    }
    if (row < entry.count) return prefix + std::to_string(entry.first_line + (row * entry.step));
  }
  return prefix;
}

}  // namespace sluice
