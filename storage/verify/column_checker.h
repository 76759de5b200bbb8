#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string_view>

#include "storage/dataset/edge_cursor.h"

namespace sluice {

[[noreturn]] void FailUnsound(const Column& values, std::string_view fault, uint64_t entry);

// Unless `holds`, throws kDamaged with the file of `values`.
inline void ExpectSound(bool holds, const Column& values, std::string_view fault, uint64_t entry) {
  if (!holds) FailUnsound(values, fault, entry);
}

// What the checks of both kinds of data set share. It reads columns from start to end, which tests
// their checksums, and reports progress.
class ColumnChecker {
 public:
  // `graph` outlives the checker.
  ColumnChecker(const Resources& resources, const Graph& graph);

  // A stream of `values`, which the caller reads to its end. Null if the column has no rows.
  std::unique_ptr<ByteStream> Open(const Column& values);
  // Notes that the caller reads all of `values` by some other means.
  void Claim(const Column& values);
  // The next unsigned integer of 4 or 8 bytes. The manifest has made sure that there is one.
  uint64_t Next(ByteStream& stream, uint32_t width);
  // Counts `bytes` as checked.
  void Advance(uint64_t bytes);

  // Checks that the ids ascend, and that the columns of ordinals and of nodes are inverses.
  void CheckIds(const IdMap& ids);
  // Reads the columns that were neither opened nor claimed.
  void CheckTheRest();

 private:
  void CheckIdText(const IdMap& ids);
  void CheckOrdinals(const IdMap& ids);

  const Resources& resources_;
  const Graph& graph_;
  uint64_t buffer_bytes_;
  std::set<const BlockFile*> claimed_;
  uint64_t done_ = 0;
  uint64_t next_report_ = 0;  // The value of `done_` at which to report again.
};

}  // namespace sluice
