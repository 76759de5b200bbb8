// The labelled examples that a model of nodes trains and is scored on. In a graph of one type they
// are the nodes of its splits. In a typed graph they are the rows of a task: nodes, each at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "engine/batch/batch_spec.h"
#include "engine/nn/objective.h"
#include "storage/dataset/schema.h"

namespace sluice {

class Examples {
 public:
  // `graph` outlives the examples. `task` is one of its own, and is given only if it is typed.
  // NOLINTNEXTLINE(google-explicit-constructor): a graph of one type stands for its own examples.
  Examples(const Graph& graph, const TaskTable* task = nullptr) : graph_(&graph), task_(task) {}

  const Graph& graph() const { return *graph_; }
  const TaskTable* task() const { return task_; }
  const NodeSet& nodes() const { return graph_->nodes(task_ == nullptr ? 0 : task_->set); }

  LabelKind label_kind() const {
    return task_ == nullptr ? graph_->info().label_kind : task_->info.label_kind;
  }
  uint32_t classes() const {
    return task_ == nullptr ? graph_->info().classes : task_->info.classes;
  }
  uint64_t count(Split split) const;
  // What messages call the examples: "nodes" or "examples".
  std::string_view noun() const { return task_ == nullptr ? "nodes" : "examples"; }

  // A schema that has the labels' names, and the most memory that it takes, in bytes.
  HeldSchema ReadNames(const Resources& resources) const;
  uint64_t NamesFootprint() const;

  // A spec whose seeds are the split's examples, with their labels. It lacks what to sample.
  BatchSpec Seeds(Split split) const;

  // Visits the training labels in order, some at a time. A class is kUnlabelled or below classes().
  void VisitTrainingLabels(const Resources& resources,
                           const std::function<void(const Labels&)>& visit) const;
  // The memory that VisitTrainingLabels takes, in bytes, not counting a smallest scanner.
  uint64_t LabelsFootprint() const;

  // Visits the key of each example of the split, in order. A key is a hash of the user's id, or of
  // both of a labelled edge's, and in a typed graph of the type and the time too, so an example has
  // it in every import.
  void VisitKeys(const Resources& resources, Split split,
                 const std::function<void(uint64_t)>& visit) const;
  // The memory that VisitKeys takes for a split of up to `most` examples, in bytes.
  uint64_t KeysFootprint(IoBackend io, uint64_t most) const;

 private:
  const Graph* graph_;
  const TaskTable* task_;
};

}  // namespace sluice
