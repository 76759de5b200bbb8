// What an import knows between its stages. The journal saves it, so that a killed import resumes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "storage/dataset/manifest.h"
#include "storage/dataset/schema.h"
#include "storage/import/plan.h"
#include "storage/import/split_rules.h"
#include "storage/input/data_check.h"

namespace sluice {

// Rows of one kind, as the reading stage left them in the spool: their ids in one file, and a value
// of fixed width for each in another.
struct Section {
  // Up to `most` rows, from row `start` of this section.
  Section Slice(uint64_t start, uint64_t most) const {
    return {ids_per_row,
            value_bytes,
            std::min(most, rows - start),
            first_row + start,
            first_id + (start * ids_per_row),
            first_byte + (start * value_bytes)};
  }

  uint32_t ids_per_row = 0;
  uint32_t value_bytes = 0;
  uint64_t rows = 0;
  // Where the section starts in the spool: in rows, and next in ids and in values.
  uint64_t first_row = 0;
  uint64_t first_id = 0;
  uint64_t first_byte = 0;
};

// One float of a node table's rows: a number, or the code of a category.
struct RawColumn {
  std::string name;
  bool categorical = false;
  bool scalar = false;    // Whether it is a table's column of numbers, and not part of a vector.
  bool asked = false;     // Whether the user named it as a feature.
  bool withheld = false;  // Whether it turned out to be a copy of the labels.
  std::vector<std::string> categories;  // The categories' names, in order.
  std::vector<uint32_t> category_of_code;
};

struct NodeTable {
  Section section;  // The table's rows. With no ids, row i is node i.
  std::vector<RawColumn> columns;
};

struct ImportState {
  int finished_stages = 0;
  Manifest manifest;
  Schema schema;
  DataCheck::Tallies tallies;

  std::array<FileRecord, 3> spool_files;
  uint32_t spool_id_bytes = 4;

  uint64_t matrix_rows = 0;  // The rows of features that are arrays, which skip the spool.
  std::vector<NodeTable> node_tables;
  Section edges;  // A value is a float weight, or the code of a relation.
  std::array<Section, 2> held_out;
  bool add_reverse = false;
  uint64_t lone_nodes = 0;          // Rows of `edges` that are loops only to declare a node.
  bool direction_in_doubt = false;  // Whether neither a flag nor the file says if edges go one way.
  bool two_kinds = false;  // Whether the ends' headers name two kinds of thing, and ids do not.
  bool ids_may_collide = false;  // Whether an id at both ends may then be two nodes.
  std::vector<uint32_t> relation_of_code;
  Section labels;  // A value is the code of a label, or real labels' floats.
  std::vector<int32_t> class_of_code;
  bool label_sets = false;          // Whether a row of labels is a list, or a row of a matrix.
  bool minus_one_in_doubt = false;  // Whether -1 means no label only if no split has such a node.
  Section splits;                   // A value is a byte: a Split, or kNoSplit.

  uint64_t duplicate_edges = 0;
  uint64_t self_loops = 0;
};

class Journal;
// Sets `state` to what an earlier import saved, if its files, in the journal's folder and in
// `staged`, are all still there. Returns whether it did.
bool LoadState(const Resources& resources, const Journal& journal, const Path& staged,
               ImportState& state);
void SaveState(const Journal& journal, const Path& staged, const ImportState& state);

inline constexpr uint32_t kNoLabelCode = UINT32_MAX;  // The row says nothing of its node's labels.
inline constexpr uint32_t kEmptySetCode = UINT32_MAX - 1;  // The row says that no label applies.

// What every stage of an import works with.
struct ImportJob {
  const ImportOptions& options() const { return plan.options; }
  DatasetInfo& info() const { return state.manifest.info; }

  const Resources& resources;
  const ImportPlan& plan;
  Path folder;  // The data set's folder, not yet published.
  Path work;    // The folder of the spool and the journal.
  ImportState& state;
  DataCheck& check;
  Reservation& names;  // The memory for names: see HoldNames.
};

}  // namespace sluice
