#include "storage/input/metis.h"

#include <utility>

#include "storage/base/fail.h"
#include "storage/base/keyed_random.h"

namespace sluice {
namespace {

class MetisTable final : public Table {
 public:
  MetisTable(BufferManager& memory, std::unique_ptr<TextBuffer> window)
      : window_(std::move(window)) {
    TableInfo& table = mutable_info();
    table = {.name = window_->name(), .format = FileFormat::kMetis};
    while (NextLine() && rest_.empty()) continue;
    nodes_ = TakeNumber("the node count");
    edges_ = TakeNumber("the edge count");
    CheckGraphSize(table.Where(line_), nodes_, edges_);
    // The format's three digits announce node sizes, node weights and edge weights.
    const uint64_t format = rest_.empty() ? 0 : TakeNumber("the format");
    const uint64_t node_weights = rest_.empty() ? 1 : TakeNumber("the number of node weights");
    if (format / 100 > 1 || format / 10 % 10 > 1 || format % 10 > 1 || !rest_.empty()) {
      Fail(ErrorKind::kInput, "{}: is not a METIS header: nodes, edges, and three digits of 0 or 1",
           table.Where(line_));
    }
    node_fields_ = (format / 100) + (format / 10 % 10 * std::max<uint64_t>(node_weights, 1));
    const bool weighted = format % 10 == 1;
    table.columns = weighted ? 3 : 2;
    table.graph = {.mirrored = true,
                   .weighted = weighted,
                   .first_id = 1,
                   .sources = nodes_,
                   .destinations = nodes_};
    table.description = fmt::format("metis{}{}", window_->Describe(),
                                    node_fields_ > 0 ? ", node sizes and weights left out" : "");
    batch_ = BatchBuffer(memory, table.columns);
  }

  CellBatch Next() override {
    size_t rows = 0;
    while (rows < batch_.capacity() && (!rest_.empty() || StartNode())) {
      if (rest_.empty()) continue;
      const uint64_t neighbour = TakeNumber("a neighbour");
      if (neighbour - 1 >= nodes_) {
        Fail(ErrorKind::kInput, "{}: the neighbour {} is not from 1 to {}, as the header promises",
             info().Where(line_), neighbour, nodes_);
      }
      const std::span<Cell> row = batch_.row(rows);
      row[0] = Cell::Unsigned(neighbour);
      row[1] = Cell::Unsigned(node_);
      if (row.size() == 3) row[2] = Cell::Unsigned(TakeNumber("an edge's weight"));
      batch_.line(rows++) = line_;
      ++listed_;
      imbalance_ +=
          RandomKey(node_).With(neighbour).bits() - RandomKey(neighbour).With(node_).bits();
    }
    if (rows == 0) CheckTotals();
    return batch_.First(rows);
  }

  double progress() const override {
    return static_cast<double>(listed_) / static_cast<double>((2 * edges_) + 1);
  }

 private:
  bool NextLine() {
    do {
      line_ = window_->line();
      rest_ = {};
      if (!window_->NextLine(rest_)) return false;
      rest_ = Trim(rest_);
    } while (rest_.starts_with('%'));
    return true;
  }

  // A blank line is a node with no neighbours, until all nodes have had their line.
  bool StartNode() {
    if (!NextLine()) return false;
    if (node_ == nodes_) {
      if (rest_.empty()) return true;
      Fail(ErrorKind::kInput,
           "{}: is past the {} nodes that the header promises; a blank line counts as a node",
           info().Where(line_), nodes_);
    }
    ++node_;
    for (uint64_t i = 0; i < node_fields_; ++i) TakeNumber("a node's size or weight");
    return true;
  }

  uint64_t TakeNumber(std::string_view what) {
    const std::string_view word = TakeWord(rest_);
    const auto value = ParseCanonical(
        word.substr(std::min(word.find_first_not_of('0'), word.empty() ? 0 : word.size() - 1)));
    if (!value) {
      Fail(ErrorKind::kInput, "{}: has {} where METIS has {}; if it is not METIS, pass --format",
           info().Where(line_), word.empty() ? "nothing" : Quote(word), what);
    }
    return *value;
  }

  // Editors strip blank lines from the end, and the counts show that nothing else is missing.
  void CheckTotals() const {
    if (listed_ != 2 * edges_) {
      Fail(ErrorKind::kInput,
           "{}: its header promises {} edges, each listed at both ends, but it lists {} ends; copy "
           "it again",
           info().name, edges_, listed_);
    }
    if (imbalance_ != 0) {
      Fail(ErrorKind::kInput,
           "{}: lists an edge at only one of its ends; check that no blank line was added or lost",
           info().name);
    }
  }

  std::unique_ptr<TextBuffer> window_;
  BatchBuffer batch_;
  uint64_t nodes_ = 0;
  uint64_t edges_ = 0;
  uint64_t node_fields_ = 0;
  uint64_t node_ = 0;
  uint64_t line_ = 0;
  std::string_view rest_;  // What is left of the line under way.
  uint64_t listed_ = 0;
  uint64_t imbalance_ = 0;  // The hashes of the edges, less those of their reverses.
};

}  // namespace

std::unique_ptr<Table> OpenMetis(BufferManager& memory, std::unique_ptr<TextBuffer> window) {
  return std::make_unique<MetisTable>(memory, std::move(window));
}

}  // namespace sluice
