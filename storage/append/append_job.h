// The stages of an append to a data set of one type, and what they share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "storage/dataset/edge_cursor.h"
#include "storage/import/reading.h"

namespace sluice {

// The manifest in `state` becomes the child's. Until a stage has merged its columns, their entries
// and counts there describe only the new rows.
struct AppendJob : ImportJob {
  // Gives the child the parent's column of that name, if there is one.
  void Share(std::string_view name) const;
  // Takes out of the child what one of import's writers has just written, to be merged. The column
  // is not readable if there is no such file.
  Column Take(std::string_view name) const;
  // Opens a column that the child has.
  Column Open(std::string_view name) const;
  BlockFileWriter Create(std::string_view name, uint64_t buffer_bytes) const {
    return {resources, ColumnPath(folder, name), buffer_bytes};
  }
  void Finish(std::string_view name, BlockFileWriter& writer) const {
    state.manifest.columns[std::string(name)] = writer.Finish();
  }
  // Whether the parent's columns of nodes' numbers are as wide as the child's.
  bool same_id_width() const { return parent.id_bytes() == state.manifest.id_bytes; }
  std::string parent_name() const { return parent.folder().string(); }

  const Graph& parent;
  const ImportOptions& given;  // The options as the user gave them.
  Schema& schema;              // The child's schema, which starts as the parent's.
};

// `options`, with what the parent has settled filled in. Throws kUsage if they contradict it.
ImportOptions OptionsToAppend(const Resources& resources, const Graph& parent, const Schema& schema,
                              ImportOptions options);

// The number of each of `met` among `names`, at whose end it adds those that are new. With
// `spelled`, the data check decides about one that differs from a name only in spelling.
std::vector<uint32_t> PlaceNames(const AppendJob& job, std::vector<std::string>& names,
                                 const std::vector<std::string>& met, std::string_view what,
                                 bool spelled);

// The stages, in order. The first parses the files into the spool, and writes the child's ids.
void ReadNewRows(const AppendJob& job);
void AppendLabelsAndSplits(const AppendJob& job, const SpoolReader& spool);
void AppendFeatures(const AppendJob& job, const SpoolReader& spool);
void AppendEdges(const AppendJob& job, const SpoolReader& spool);

// In a graph whose ends are two kinds of thing, records the side of each new node.
void AppendSides(const AppendJob& job, const SpoolReader& spool);

}  // namespace sluice
