// A typed graph that is kept as bare arrays, in which each type's nodes are numbered from 0.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "storage/schema/array_table.h"

namespace sluice {

struct ArrayLayout {
  using Features =
      std::map<std::string, Path>;  // An array for each name, with a row for each item.

  struct Nodes {
    uint64_t count = 0;
    Features features;
  };
  struct Edges {
    std::string src;
    std::string relation;
    std::string dst;
    Path path;
    Features features;
  };
  struct Task {
    std::string name;
    std::string type;
    size_t labels = 1;               // The columns of labels.
    std::vector<ArrayBlock> blocks;  // The columns of each are a node, its split and its labels.
  };

  Path index;  // The file that lists the types.
  std::map<std::string, Nodes> nodes;
  std::vector<Edges> edges;
  std::vector<Task> tasks;
};

// The layout of the folder that the options name, or nothing if it has a single type.
std::optional<ArrayLayout> TypedOgbLayout(const Resources& resources, const ImportOptions& options);
std::optional<ArrayLayout> TypedGraphBoltLayout(const Resources& resources, const Path& given);

// A schema whose tables read the layout's arrays.
SchemaFile SchemaOfArrays(const ArrayLayout& layout);

}  // namespace sluice
