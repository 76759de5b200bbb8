#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "storage/dataset/graph.h"
#include "storage/ids/sides.h"
#include "storage/input/table.h"
#include "storage/resources.h"

namespace sluice {

// The working memory of ReadNodeList, at the least.
uint64_t LeastNodeListMemory(const Graph& dataset, IoBackend io);

// Receives each batch of a list, for a caller that wants its other columns too.
using OtherColumns = std::function<void(const TableInfo&, const CellBatch&, size_t id_column)>;

// Reads a user's list of node ids: an array, or a column of a table. Returns a scratch file of
// uint64 nodes in the order given, repeats kept. An unknown id is an error that names its file and
// line. Neither the list nor the data set's ids need fit in memory.
std::unique_ptr<BlockFile> ReadNodeList(const Resources& resources, const Graph& dataset,
                                        const Path& file, const ReadOptions& options = {},
                                        const OtherColumns& others = {});

// As ReadNodeList, for nodes that are all one `end` of links. So their ids need no prefix in a
// bipartite graph, and are of that end's type in a link view. Throws kInput for an empty list.
std::unique_ptr<BlockFile> ReadEndList(const Resources& resources, const Graph& dataset,
                                       const Path& file, const ReadOptions& options, Side end);

// The columns of a table of links, besides src.
struct LinkColumns {
  bool relation = false;  // Whether there is a relation. If not, each link's is 0.
  bool dst = true;        // Whether there is a dst. If not, each link's is its src.
  // What every row is taken for: a true link or a false one. A label that says otherwise is an
  // error.
  std::optional<bool> truth;
  OtherColumns others;  // Optional. It gets Parquet's dates and timestamps as times.
};

// Reads a user's table of links, as ReadNodeList does a list. Returns a scratch file that is laid
// out as the data set's triples are.
std::unique_ptr<BlockFile> ReadLinkList(const Resources& resources, const Graph& dataset,
                                        const Path& file, const ReadOptions& options,
                                        const LinkColumns& wanted);

// What held-out links are ranked against.
struct Negatives {
  // A file of links; or, if `in_row` is above 0, of uint64 nodes, that many in each row.
  std::unique_ptr<BlockFile> file;
  uint64_t in_row = 0;
};

// Reads a table of links, or an array with more columns than a link has, which is rows of nodes.
Negatives ReadNegatives(const Resources& resources, const Graph& dataset, const Path& file,
                        const ReadOptions& options);

}  // namespace sluice
