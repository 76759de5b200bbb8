// A link task of a typed graph, seen as a graph of one type, so that all that trains, ranks and
// scores links serves both kinds of data set.
//
// The view numbers the nodes of the sources' type, and then those of the destinations':
//
//   node  0      1      2      3      4
//   is    ann    bob    book   lamp   pen        2 users and 3 items, so first_dst is 2
//
// Its one node set has the segments of both types, and so gives each node the user's own id. It
// has no features. Links between two types are undirected, so that messages go both ways.
//
// The view's edges are the task's training links. Graph::ViewOfLinks reads nothing, so it has only
// their number and a bound on their degrees, which is enough for a plan. LinkSplits writes them.
#pragma once

#include "storage/dataset/graph.h"

namespace sluice {

struct LinkView {
  bool two_types() const { return edges.src != edges.dst; }

  Graph typed;  // The graph that this is a view of.
  TaskTable task;
  EdgeSet edges;  // The set that the task predicts.
  NodeSet src;    // The type of the links' sources, as the typed graph numbers it.
  NodeSet dst;
  NodeId first_dst = 0;     // The view's number for node 0 of `dst`. 0 if both ends have one type.
  bool is_partial = false;  // Whether the typed graph has columns or edges that the view lacks.
};

}  // namespace sluice
