// Turns some columns of a user's table of ids into nodes. node_list.h has the kinds of list.
#pragma once

#include <string>
#include <vector>

#include "storage/import/node_list.h"

namespace sluice {

struct IdColumns {
  std::vector<size_t> columns;
  bool ends = false;  // Whether the columns are surely the src, and then any dst, of links.
  Side first_end = Side::kSrc;  // The end that the first column has. Any others have the dst.
  std::vector<size_t> rivals;   // The rivals of the first column, as in FoundIds.
};

struct ListRequest {
  InputRole role;
  const ReadOptions& options;
  std::function<IdColumns(const TableInfo&)> id_columns;
  OtherColumns others;
  // The next three members are as in TableRequest.
  bool records = false;
  std::vector<std::string> named_columns;
  bool time_cells = false;
};

// Returns a scratch file of uint64 nodes: those of each row's id columns, in order.
std::unique_ptr<BlockFile> ReadNodes(const Resources& resources, const Graph& dataset,
                                     const Path& file, const ListRequest& request);

}  // namespace sluice
