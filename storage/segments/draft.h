// A typed data set while an import or an append writes it.
//
//   Draft draft(resources, folder.staged());            or Draft(resources, staged, parent)
//   draft.sets().nodes.push_back({.name = "users", ...});
//   NodeSegmentWriter(draft, 0, ...) ... Finish();      and the other writers of this folder
//   MergeSegments(draft);                               after an append
//   draft.Finish();
//   folder.Commit();
//
// The caller describes the sets and tasks: their names, fields, ends and flags. The writers add
// segments and examples, and keep the counts, the degrees and the latest time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "storage/dataset/manifest.h"
#include "storage/format/block_stream.h"

namespace sluice {

// The bytes in a row of these fields.
inline size_t CellBytesOf(std::span<const Field> fields) {
  return size_t{CellsOf(fields)} * kCellBytes;
}

// A Draft is for one thread. Every column of its sets that has rows is open, and can be read.
class Draft {
 public:
  // A data set with nothing in it. `folder` exists, and is not yet published.
  Draft(const Resources& resources, Path folder);
  // A child of the typed data set `parent`. It has the parent's sets, and uses its files.
  Draft(const Resources& resources, Path folder, const Graph& parent);

  // The sets as sealed JSON, for a journal. The files that they name are durable.
  std::string Save() const;
  // The draft that Save described, or nothing if the text or one of its files is not as it was.
  static std::optional<Draft> Load(const Resources& resources, const Path& folder,
                                   std::string_view saved);

  const Resources& resources() const { return resources_; }
  // Sets and tasks may be added in any order, and keep their numbers until Finish. None may be
  // added while a writer is open.
  TypedSets& sets() { return sets_; }
  const TypedSets& sets() const { return sets_; }

  // The stem for a new file of the draft.
  Path NewStem();
  // Whether this draft wrote the file of `column`, which is otherwise its parent's.
  bool Wrote(const Column& column) const;

  // Removes the files that the draft wrote, under the names that NewStem gave.
  void RemoveOwnFiles() const { RemoveFiles(/*own=*/true); }

  // Makes the folder a data set. It puts the sets and tasks in the order of their names, links the
  // parent's files that are still in use, removes its own that are not, and writes the manifest.
  // Where the file system cannot link, it copies, with a notice. The draft is then spent.
  DatasetInfo Finish();

 private:
  void RemoveFiles(bool own) const;

  Resources resources_;
  Path folder_;
  TypedSets sets_;
  uint32_t appends_ = 0;
  uint64_t next_file_ = 0;
};

// Writes one column of a draft. Its memory is BlockFileWriter::Footprint(buffer_bytes).
class ColumnWriter : public BlockFileWriter {
 public:
  ColumnWriter(Draft& draft, ElementType type, uint32_t width, uint64_t buffer_bytes);

  // Appends a node's number to a column of 4- or 8-byte integers.
  void AppendNode(NodeId node) {
    shape_.type == ElementType::kUint32 ? AppendValue(static_cast<uint32_t>(node))
                                        : AppendValue(node);
  }
  // Ends the writing, and returns the column, which is open unless it has no rows.
  Column Close();

 private:
  ColumnWriter(const Resources& resources, const Path& stem, Column shape, uint64_t buffer_bytes);

  Resources resources_;
  Path stem_;
  Column shape_;
};

}  // namespace sluice
