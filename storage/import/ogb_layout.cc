#include "storage/import/ogb_layout.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/input/column_names.h"
#include "storage/input/table.h"
#include "storage/input/zip.h"
#include "storage/open/open_table.h"

namespace sluice {
namespace {

Path FindMember(FileSystem& fs, const Path& archive, const std::string& member) {
  const bool found = fs.KindOf(archive) == PathKind::kFile &&
                     std::ranges::count(ListZip(fs, archive), member, &ZipMember::name) > 0;
  return found ? archive.string() + ":" + member : "";
}

uint64_t ReadNodeCount(const Resources& resources, const Path& path) {
  DataCheck check;
  const auto table = OpenTable(resources, SourcesAt(resources.fs, path).at(0),
                               {.role = InputRole::kNodeList, .options = {.header = false}}, check);
  const CellBatch batch = table->Next();
  if (batch.rows() > 1) {
    Fail(ErrorKind::kInput, "{}: lists several graphs, and a data set is one graph", path.string());
  }
  Digits spare;
  const auto count = ParseCanonical(batch.rows() == 1 ? TextOf(batch.row(0)[0], spare) : "");
  if (!count) Fail(ErrorKind::kInput, "{}: should hold the number of nodes", path.string());
  CheckGraphSize(path, *count, 0);
  return *count;
}

void PlanSplits(const Resources& resources, ImportPlan& plan) {
  FileSystem& fs = resources.fs;
  const Path folder = FindOgbSplit(fs, plan.options);
  if (folder.empty()) return;
  for (size_t i = 0; i < plan.lists.size(); ++i) {
    plan.lists[i] = SourcesAt(fs, FindOgbTable(fs, folder / Name(static_cast<Split>(i))));
  }
  if (plan.lists[0].empty()) {
    resources.monitor.Notice(
        fmt::format("{}: has no lists of nodes, so it is left out (link splits are pickles, which "
                    "are never loaded)",
                    folder.string()));
  }
}

// The files do not say which graphs are undirected, but the name of OGB's own folder does.
void PlanDirection(const Resources& resources, ImportOptions& options) {
  if (options.undirected || options.directed) return;
  const Path folder =
      (std::filesystem::absolute(options.ogb) / "").lexically_normal().parent_path();
  for (const std::string& word : WordsOf(folder.filename().string())) {
    options.undirected |= IsAmong(word, " products proteins ppa ppassoc collab ddi ");
    options.directed |= IsAmong(word, " arxiv papers citation wikikg ");
  }
  options.directed &= !options.undirected;
  resources.monitor.Notice(fmt::format(
      "{}: {}", options.ogb.string(),
      options.undirected ? "adding reverse edges, as OGB does for this set"
                         : "keeping edges in one direction; --undirected adds the reverse ones"));
}

// A repeated edge of these sets is one that recurs, in another year, so its weights add up.
void PlanEdgeValues(const Resources& resources, const Path& relations, const Path& weights,
                    ImportPlan& plan) {
  ImportOptions& options = plan.options;
  plan.values_are_relations = !relations.empty() && options.columns.relation.empty();
  if (plan.values_are_relations) {
    if (options.undirected) {
      Fail(ErrorKind::kUsage,
           "{}: gives relations, which have a direction, so leave --undirected out, "
           "or pass --relation-column none",
           relations.string());
    }
    plan.edge_values = SourcesAt(resources.fs, relations).at(0);
  } else if (!weights.empty() && options.columns.weight.empty()) {
    plan.edge_values = SourcesAt(resources.fs, weights).at(0);
    Remedy& repeated = options.remedies.duplicate_weights;
    if (repeated == Remedy::kFail) repeated = Remedy::kSum;
  }
}

}  // namespace

Path FindOgbTable(FileSystem& fs, const Path& stem) {
  for (const char* suffix : {".csv.gz", ".csv", ".npy"}) {
    Path path = stem.string() + suffix;
    if (fs.KindOf(path) == PathKind::kFile) return path;
  }
  return {};
}

Path FindOgbSplit(FileSystem& fs, const ImportOptions& options) {
  const Path root = options.ogb / "split";
  std::vector<std::string> names;
  if (fs.KindOf(root) == PathKind::kFolder) names = fs.List(root);
  std::erase_if(names,
                [&](const auto& name) { return fs.KindOf(root / name) != PathKind::kFolder; });
  std::string name = options.ogb_split;
  if (name.empty() && names.empty()) return {};
  if (name.empty() && names.size() == 1) name = names[0];
  if (std::ranges::count(names, name) == 0) {
    Fail(ErrorKind::kUsage, "{}: pass --ogb-split with one of its folders: {}", root.string(),
         fmt::join(names, ", "));
  }
  return root / name;
}

void PlanOgb(const Resources& resources, ImportPlan& plan) {
  FileSystem& fs = resources.fs;
  ImportOptions& options = plan.options;
  const Path raw = options.ogb / "raw";
  const auto find = [&](const char* table, const char* archive, const char* member) {
    Path path = FindOgbTable(fs, raw / table);
    return path.empty() ? FindMember(fs, raw / archive, member) : path;
  };
  const Path edges = find("edge", "data.npz", "edge_index");
  const Path count = find("num-node-list", "data.npz", "num_nodes_list");
  if (edges.empty() || count.empty()) {
    Fail(ErrorKind::kInput, "{}: {}", options.ogb.string(),
         fs.KindOf(raw / "relations") == PathKind::kFolder
             ? "has several edge types, but no raw/num-node-dict.csv.gz"
             : "has neither raw/edge.csv.gz with raw/num-node-list.csv.gz nor raw/data.npz; name "
               "the folder that holds raw/ and split/");
  }
  plan.edges = SourcesAt(fs, edges);
  options.node_count = options.node_count.value_or(ReadNodeCount(resources, count));
  options.read_edges.header = options.read_edges.header.value_or(false);
  if (options.features.empty()) {
    plan.features = SourcesAt(fs, find("node-feat", "data.npz", "node_feat"));
    options.read_features.header = false;
    options.columns.id = "none";
  }
  if (options.labels.empty()) {
    for (const Source& source : SourcesAt(fs, find("node-label", "node-label.npz", "node_label"))) {
      plan.labels.push_back({source});
    }
    options.read_labels.header = false;
    options.columns.label_id = "none";
  }
  if (const Path left = find("edge-feat", "data.npz", "edge_feat"); !left.empty()) {
    resources.monitor.Notice(fmt::format("{}: edge features are left out", left.string()));
  }
  PlanSplits(resources, plan);
  PlanDirection(resources, options);
  PlanEdgeValues(resources, find("edge_reltype", "data.npz", "edge_reltype"),
                 find("edge_weight", "data.npz", "edge_weight"), plan);
}

}  // namespace sluice
