// The tables of an import, parsed once. Each column is a file in the work folder, with an entry for
// every row, so that a later stage reads only what it needs and never sees the user's formats.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "storage/dataset/time.h"
#include "storage/format/sealed_json.h"
#include "storage/relational/key_file.h"
#include "storage/sort/key_sort.h"

namespace sluice {

// The number of one of the spool's files, from 1.
using SpoolFile = uint32_t;
inline constexpr SpoolFile kNoSpoolFile = 0;

// A column of ids, and once its type is numbered, the node of each row.
struct SpooledKeys {
  enum class Mapping {
    kListed,   // The nodes are in the key file `nodes`.
    kShifted,  // A row's node is its id plus `shift`, modulo 2^64.
    kCounted,  // A row's node is its number plus `shift`.
  };

  SpoolFile ids = kNoSpoolFile;  // A key file. A table with no ids has none.
  KeyStats stats;
  Mapping mapping = Mapping::kListed;
  SpoolFile nodes = kNoSpoolFile;
  uint64_t shift = 0;
};

// What a table's rows say for one task. See example_file.h.
struct SpooledExamples {
  SpoolFile file = kNoSpoolFile;
  std::vector<uint32_t> class_of_code;  // The class of each code, or UINT32_MAX for no label.
};

struct SpooledTable {
  uint64_t rows = 0;
  std::vector<SpooledKeys>
      keys;  // These two follow the lists of the same names in the PlannedTable.
  std::vector<SpooledExamples> examples;
  SpoolFile origins = kNoSpoolFile;
  SpoolFile times = kNoSpoolFile;
  SpoolFile weights = kNoSpoolFile;
  SpoolFile cells = kNoSpoolFile;
  Time latest = kAlways;  // The latest of `times`.
};

class TableSpool;

// Writes one file of the spool.
class SpoolFileWriter : public BlockFileWriter {
 public:
  SpoolFileWriter(TableSpool& spool, uint64_t buffer_bytes);

  // Ends the writing, and opens the file in the spool.
  SpoolFile Close();

 private:
  TableSpool& spool_;
  SpoolFile number_;
};

class TableSpool {
 public:
  TableSpool(const Resources& resources, Path folder)
      : resources_(resources), folder_(std::move(folder)) {}

  // The spool's description, for a journal. Load throws unless its files are as they were.
  Json Save() const;
  void Load(const Json& saved);

  const Resources& resources() const { return resources_; }
  // The tables, in the order of the plan's.
  std::vector<SpooledTable>& tables() { return tables_; }
  // The file of that number, or null for kNoSpoolFile.
  const BlockFile* file(SpoolFile number) const;

  // A row's file and line, and its key in quotes, for messages. Both are slow.
  std::string Where(const SpooledTable& table, uint64_t row) const;
  std::string QuoteKey(const SpooledKeys& keys, uint64_t row) const;

 private:
  friend class SpoolFileWriter;

  Path StemOf(SpoolFile number) const;
  void Open(SpoolFile number, const FileRecord& record);

  const Resources& resources_;
  Path folder_;
  std::vector<SpooledTable> tables_;
  SpoolFile last_file_ = kNoSpoolFile;
  std::map<SpoolFile, FileRecord> records_;
  std::map<SpoolFile, std::unique_ptr<BlockFile>> files_;
};

// The size of each of `count` stream or write buffers that are in use together. They take at most
// an eighth of the memory that is free, unless that is less than the least buffers do.
uint64_t BufferBytesForEach(const BufferManager& memory, size_t count);

// Walks the nodes of a column of keys, with kNoNode for a row that has none.
class NodeCursor {
 public:
  static uint64_t Footprint(uint64_t buffer_bytes) {
    return ByteStream::Footprint(buffer_bytes) + ChargeFor<NodeId>(kKeysPerBlock);
  }

  NodeCursor(const TableSpool& spool, const SpooledKeys& keys, uint64_t buffer_bytes);

  // Call it at most once for each row.
  NodeId Next() {
    if (next_ == size_) Refill();
    return block_[next_++];
  }

 private:
  void Refill();

  std::unique_ptr<ByteStream> stream_;
  uint64_t shift_;
  Array<NodeId> block_;
  size_t next_ = 0;
  size_t size_ = 0;
};

// Walks a file of values of one size, such as times or rows of cells.
class ValueCursor {
 public:
  // `file` may be null, for a column that the table lacks.
  ValueCursor(BufferManager& memory, const BlockFile* file, size_t value_bytes,
              uint64_t buffer_bytes);

  // The next value, valid until the next call. Empty if there is no file.
  std::span<const std::byte> Next() {
    return stream_ ? stream_->Take(spare_.span()) : spare_.span();
  }
  template <typename T>
  T NextOr(T absent) {
    if (stream_) stream_->ReadValue(absent);
    return absent;
  }

 private:
  std::unique_ptr<ByteStream> stream_;
  Buffer spare_;
};

// Two integers as one key, which sorts by the first and then by the second.
constexpr WideKey PairKey(uint64_t first, uint64_t second) {
  return (WideKey{first} << 64) | second;
}
constexpr uint64_t FirstOf(WideKey key) { return static_cast<uint64_t>(key >> 64); }
constexpr uint64_t SecondOf(WideKey key) { return static_cast<uint64_t>(key); }

template <typename T>
T LoadValue(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <typename T>
void StoreValue(std::byte* bytes, const T& value) {
  std::memcpy(bytes, &value, sizeof value);
}

}  // namespace sluice
