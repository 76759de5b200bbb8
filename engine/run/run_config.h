// What a run of `train` is: the Config that it keeps in run.json.
#pragma once

#include <cstdint>
#include <string>

#include "engine/nn/history_weights.h"
#include "engine/nn/model.h"
#include "engine/run/learned_ids.h"
#include "engine/run/metrics.h"
#include "engine/run/run_folder.h"
#include "engine/run/run_keys.h"
#include "engine/run/train_options.h"
#include "storage/dataset/time.h"
#include "storage/table/table_shape.h"

namespace sluice {

// The task of a typed data set that a run trains, as it was in the run's own data set.
struct TargetTask {
  TaskInfo info;
  TimeStyle time_style;
};

struct RunConfig {
  static constexpr std::string_view kCommand = "train";

  // Sets what ToJson has saved, from the file `path`, and checks the options.
  void Load(const Path& path, const Json& json);

  bool links() const { return options.task == Task::kLink; }
  bool typed() const { return target.has_value(); }
  // Whether the run trains a link task of a typed data set. It does so on a link view, which has
  // one type, so such a run is not typed().
  bool has_link_view() const { return links() && !options.target.empty(); }
  // Whether its link task has times. Such a run has the weights of nn/history_weights.h.
  bool in_time() const { return options.model.kind == ModelKind::kHistory; }
  // Whether the run has a table of learned inputs. Those of a typed run, and of one on links in
  // time, are among its weights.
  bool learns() const { return !typed() && !in_time() && options.inputs != Inputs::kFeatures; }
  bool warm() const { return !options.init_from.empty(); }
  // Whether the table's rows are themselves what links are scored on.
  bool bare() const {
    return links() && options.inputs == Inputs::kLearned && options.model.kind == ModelKind::kNone;
  }
  uint32_t learned_dim() const { return learns() ? options.learned.dim : 0; }

  Model MakeModel() const;  // For a run of one type. typed_run.h has the model of the others.
  HistoryShape history_shape() const;  // For a run on links in time that has started.
  TableShape table_shape() const;

  Metric metric() const;
  std::string metric_name() const;
  // Whether the loss of real labels is their absolute error, and not the square of that.
  bool absolute_loss() const { return typed() && metric() == Metric::kMae; }
  bool averages() const {
    return options.strategy == Strategy::kPartition && options.sync == Sync::kAverage;
  }

  TrainOptions options;
  Path dataset;  // The data set's absolute path.
  std::string dataset_digest;
  uint32_t feature_dim = 0;
  uint32_t classes = 0;
  LabelKind label_kind = LabelKind::kClass;
  bool weighted = false;
  uint64_t nodes = 0;
  uint32_t relations = 0;
  bool undirected = false;
  std::string links_digest;           // The digest of the held-out links and their negatives.
  std::vector<LearnedIds> link_ends;  // With a link view: the nodes of its types.
  Range frozen;                       // With a link view: the nodes whose vectors do not train.
  // With links in time: the time of the last link that a run behind --init-from has trained on, and
  // that of the last which this run or any of those has.
  Time inherited_until = kAlways;
  Time trained_until = kAlways;
  // The next two members are resolved when a run starts, and a resumed run keeps them.
  Metric auto_metric = Metric::kAuto;  // What Metric::kAuto stands for, once the labels are read.
  bool scales_labels = false;          // Whether real labels are standardised for training.
  std::optional<TargetTask> target;    // Set for a typed data set's task on nodes.
};

Json ToJson(const RunConfig& config);
// The members of run.json. A run of one type leaves out the options of types and of relations that
// it does not use, so an earlier build can read it.
Json StoredJson(const RunConfig& config);

inline RunConfig ReadRunConfig(FileSystem& fs, const Path& folder) {
  return ReadConfig<RunConfig>(fs, folder);
}

}  // namespace sluice
