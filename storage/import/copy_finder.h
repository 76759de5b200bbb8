// Finds the columns of a table that repeat the labels under another name: a copy, the same in other
// codes, or the dummy of one class. Such a column has one value within each class, though not the
// same in all. Nearly every other column shows in a few rows that it has more, so the search ends
// early.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "sluice/dataset.h"
#include "storage/dataset/column.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

struct LabelledNode {
  NodeId node;
  uint32_t label;  // A class, a hash of a set of labels, or the bits of a real value.

  auto operator<=>(const LabelledNode&) const = default;
};

// Labelled nodes from all over the graph, and the first few of each class, so that a rare one is
// not missed.
class LabelSample {
 public:
  LabelSample(BufferManager& memory, LabelKind kind);

  // `label` is as a data set stores it. One that is missing is passed over.
  void Add(NodeId node, std::span<const std::byte> label);
  // The distinct entries of the sample, ascending. Call it once.
  std::span<const LabelledNode> Finish();

 private:
  LabelKind kind_;
  // The first half takes nodes at a stride that doubles whenever it is full, and the second half
  // takes them by class.
  Array<LabelledNode> room_;
  std::vector<uint8_t> taken_;  // The nodes taken of each class, by the low bits of its label.
  size_t by_stride_ = 0;
  size_t by_class_ = 0;
  uint64_t seen_ = 0;
  uint64_t stride_ = 1;
};

// Missing values count neither for a copy nor against it.
class CopyFinder {
 public:
  // A row has `width` columns, of which the `suspects` are examined.
  CopyFinder(BufferManager& memory, LabelKind kind, size_t width, std::vector<size_t> suspects);

  bool done() const { return suspects_.empty(); }
  void Add(uint32_t label, const float* row);
  std::vector<size_t> copies() const;

 private:
  struct Seen {
    float value = 0;  // The first value that a column had in a class.
    uint32_t count = 0;
  };

  bool real_;
  size_t width_;
  size_t classes_;
  Array<Seen> seen_;                   // A row for each class.
  std::map<uint32_t, size_t> places_;  // The row of each label.
  std::vector<size_t> suspects_;
};

}  // namespace sluice
