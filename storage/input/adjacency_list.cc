#include "storage/input/adjacency_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "storage/input/column_names.h"

namespace sluice {
namespace {

class AdjacencyTable final : public Table {
 public:
  AdjacencyTable(BufferManager& memory, std::unique_ptr<TextBuffer> window,
                 const ReadOptions& options)
      : window_(std::move(window)),
        separators_(options.separator.empty() || options.separator == " " ? " \t,;[]\""
                                                                          : options.separator),
        comments_(options.comments.value_or("#")),
        header_(options.header),
        batch_(memory, 2) {
    mutable_info() = {.name = window_->name(),
                      .format = FileFormat::kAdjacency,
                      .description = fmt::format("an adjacency list{}", window_->Describe()),
                      .columns = 2};
    for (uint64_t i = 0; i < options.skip_lines.value_or(0); ++i) window_->NextLine(rest_);
    rest_ = {};
  }

  // The window moves only while the batch is empty, because cells point into it.
  CellBatch Next() override {
    size_t rows = 0;
    while (rows < batch_.capacity()) {
      std::string_view neighbour = TakeId();
      if (neighbour.empty()) {
        line_ = window_->line();
        if ((rows > 0 && window_->text().empty()) || !window_->NextLine(rest_)) break;
        if (!StartNode()) continue;
        neighbour = TakeId();
      }
      batch_.row(rows)[0] = Cell::Text(node_);
      batch_.row(rows)[1] = Cell::Text(neighbour);
      batch_.line(rows++) = line_;
    }
    return batch_.First(rows);
  }

  double progress() const override { return window_->progress(); }

 private:
  // Returns false for a blank line, a comment or the header.
  bool StartNode() {
    node_ = TakeId();
    if (node_.ends_with(':')) node_.remove_suffix(1);
    bool is_node = !node_.empty() && comments_.find(node_[0]) == std::string::npos;
    if (is_node) {
      is_node = !header_.value_or(Means(node_, Meaning::kNode) || IsAmong(node_, " src source "));
      header_ = false;
    }
    if (!is_node) rest_ = {};
    return is_node;
  }

  std::string_view TakeId() {
    std::string_view id;
    while (id.empty() && !rest_.empty()) {
      const size_t end = std::min(rest_.find_first_of(separators_), rest_.size());
      id = Trim(rest_.substr(0, end));
      rest_.remove_prefix(std::min(end + 1, rest_.size()));
      if (id == ":" || id == "->") id = {};
    }
    return id;
  }

  std::unique_ptr<TextBuffer> window_;
  std::string separators_;
  std::string comments_;
  std::optional<bool> header_;  // Whether the next line that has ids is a header.
  BatchBuffer batch_;
  uint64_t line_ = 0;
  std::string_view node_;  // The first id of the line under way.
  std::string_view rest_;  // What is left of the line under way.
};

}  // namespace

std::unique_ptr<Table> OpenAdjacencyList(BufferManager& memory, std::unique_ptr<TextBuffer> window,
                                         const ReadOptions& options) {
  return std::make_unique<AdjacencyTable>(memory, std::move(window), options);
}

}  // namespace sluice
