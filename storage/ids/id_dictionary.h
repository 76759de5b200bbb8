// Turns a sequence of ids of any length into node numbers, without holding the map.
//
// The sequence is cut into chunks, each as long as its distinct ids fit in memory. A chunk leaves
// on disk its ids as a sorted run, and its sequence as small numbers. Merging the runs meets each
// distinct id once, in order, and that is when it gets its node. The nodes are sorted back to their
// runs, and then each chunk needs only its own small table to translate its sequence. All I/O is
// sequential, and a hub costs one entry a chunk however often it appears.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/dataset/manifest.h"
#include "storage/ids/id_table.h"
#include "storage/input/cell.h"
#include "storage/sort/external_sorter.h"

namespace sluice {

// Receives the translation of a sequence of ids.
struct NodeSink {
  // Receives the nodes, in the order of the sequence.
  std::function<void(std::span<const NodeId>)> nodes;
  // Is called before each kNoNode, with its place in the sequence. Finding the id's text is slow.
  std::function<void(uint64_t position, const std::function<std::string()>& id)> unknown;
};

inline constexpr uint64_t kLeastDictionaryMemory = MiB(3);

// Whether ids in IdLess order get nodes that ascend. The keys that are sorted are then half as
// wide.
enum class NodeOrder { kAscending, kAny };

class IdDictionary {
 public:
  // Gives an id its node, or kNoNode. It sees each distinct id once, in IdLess order.
  using Assign = std::function<NodeId(std::string_view id, bool declared)>;
  // Writes the ids at some places of a list to `out`. Many threads call it at once.
  using Fetch = std::function<void(Range places, Cell* out)>;

  // The dictionary works in `memory` bytes.
  IdDictionary(const Resources& resources, uint64_t memory);

  // Appends a list of `count` ids to the sequence. As text, ids have from 1 to kMaxIdBytes bytes.
  // The calls that declare come before those that do not.
  void Add(uint64_t count, const Fetch& fetch, bool declares);
  // Translates the sequence; call it once. `sink` is first called after the last call of `assign`.
  void Finish(const Assign& assign, const NodeSink& sink, NodeOrder order = NodeOrder::kAny);

  size_t runs() const { return run_sizes_.size(); }

 private:
  class Replay;

  size_t CopyToPending(Range places, const Fetch& fetch);
  void AddPending();
  void EndChunk();
  template <typename Key>
  void Translate(const Assign& assign, const NodeSink& sink);
  template <typename Key>
  void Merge(const Assign& assign, ExternalSorter<Key>& nodes, BlockFileWriter& unknown);

  Resources resources_;
  uint64_t memory_;
  uint64_t buffer_bytes_;

  Array<char> pending_text_;
  Array<IdTable::Request> pending_;
  Array<uint8_t> table_of_;  // The table of each pending id.
  size_t pending_bytes_ = 0;
  size_t pending_count_ = 0;
  bool declares_ = false;

  std::vector<IdTable> tables_;  // An id's hash picks one, so that threads share none.
  RunSet runs_;
  BlockFileWriter codes_;  // For each id of the sequence: its number, times tables, plus its table.
  BlockFileWriter numbers_;  // For each record of the runs: its number in its table.
  std::vector<uint32_t> run_sizes_;
  std::vector<uint64_t> chunk_ends_;  // Where each chunk ends in the sequence.
};

}  // namespace sluice
