#include "storage/segments/draft.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "storage/dataset/typed_manifest.h"
#include "storage/format/share_file.h"

namespace sluice {
namespace {

constexpr SealedFormat kDraftFormat{.name = "sluice-draft", .version = 1};
constexpr std::string_view kDraftPrefix = "draft-";

// Sorts `sets` by name, and returns the new number of each.
template <typename Set>
std::vector<uint32_t> SortByName(std::vector<Set>& sets) {
  std::vector<uint32_t> numbers;
  numbers.reserve(sets.size());
  for (const Set& set : sets)
    numbers.push_back(
        std::ranges::count_if(sets, [&](const Set& one) { return one.name < set.name; }));
  std::ranges::sort(sets, {}, &Set::name);
  return numbers;
}

void PutInOrder(TypedSets& sets) {
  const std::vector<uint32_t> nodes = SortByName(sets.nodes);
  const std::vector<uint32_t> edges = SortByName(sets.edges);
  for (EdgeSet& set : sets.edges) {
    set.src = nodes.at(set.src);
    set.dst = nodes.at(set.dst);
  }
  for (TaskTable& task : sets.tasks) task.set = (task.info.links ? edges : nodes).at(task.set);
  std::ranges::sort(sets.tasks, {}, [](const TaskTable& task) { return task.info.name; });
}

// A destination's set may have grown since its edges were written.
void CountNodesWithoutEdges(EdgeSet& set, uint64_t nodes) {
  std::vector<uint64_t>& histogram = set.degrees.histogram;
  set.degrees.nodes = nodes;
  if (set.segments.empty()) histogram = {0};
  if (!histogram.empty())
    histogram[0] = nodes - std::reduce(histogram.begin() + 1, histogram.end());
}

}  // namespace

Draft::Draft(const Resources& resources, Path folder)
    : resources_(resources), folder_(std::move(folder)) {}

Draft::Draft(const Resources& resources, Path folder, const Graph& parent)
    : resources_(resources),
      folder_(std::move(folder)),
      sets_{.nodes = {parent.node_sets().begin(), parent.node_sets().end()},
            .edges = {parent.edge_sets().begin(), parent.edge_sets().end()},
            .tasks = {parent.tasks().begin(), parent.tasks().end()},
            .latest_time = parent.latest_time()},
      appends_(parent.info().appends + 1) {}

Path Draft::NewStem() { return folder_ / fmt::format("{}{}", kDraftPrefix, next_file_++); }

bool Draft::Wrote(const Column& column) const {
  return column.readable() &&
         column.file().data().path().filename().string().starts_with(kDraftPrefix);
}

std::string Draft::Save() const {
  resources_.fs.SyncFolder(folder_);
  Json json = SetsToJson(sets_);
  json["appends"] = appends_;
  json["next_file"] = next_file_;
  Json& files = json["files"] = Json::object();
  TypedSets sets = sets_;
  ForEachFile(sets, [&](const std::string& name, const Column& values) {
    const Path stem = values.file().stem();
    const FileRecord record = values.file().Record();
    files[name] = {{"stem", (Wrote(values) ? stem.filename() : Absolute(stem)).string()},
                   {"bytes", record.bytes},
                   {"digest", record.digest}};
  });
  return Seal(kDraftFormat, json);
}

std::optional<Draft> Draft::Load(const Resources& resources, const Path& folder,
                                 std::string_view saved) {
  try {
    const Json json = Unseal(saved, folder, kDraftFormat);
    return ParseMembers(folder, [&] {
      Draft draft(resources, folder);
      draft.sets_ = SetsFromJson(folder, json);
      json.at("appends").get_to(draft.appends_);
      json.at("next_file").get_to(draft.next_file_);
      ForEachFile(draft.sets_, [&](const std::string& name, Column& values) {
        const Json& file = json.at("files").at(name);
        values.stored = BlockFile::Open(resources, folder / file.at("stem").get<std::string>(),
                                        {values.bytes(), file.at("digest").get<std::string>()});
      });
      return draft;
    });
  } catch (const Error&) {
    return std::nullopt;
  }
}

void Draft::RemoveFiles(bool own) const {
  for (const std::string& name : resources_.fs.List(folder_)) {
    if (name.starts_with(kDraftPrefix) == own && (name.ends_with(".bin") || name.ends_with(".sum")))
      resources_.fs.Remove(folder_ / name);
  }
}

// The draft's own files are linked too where that is possible, so that what Save described stays
// whole until the last moment.
DatasetInfo Draft::Finish() {
  FileSystem& fs = resources_.fs;
  Manifest manifest{.info = {.typed = true, .appends = appends_}, .sets = std::move(sets_)};
  PutInOrder(manifest.sets);
  for (EdgeSet& set : manifest.sets.edges)
    CountNodesWithoutEdges(set, manifest.sets.nodes[set.dst].count);

  // A Finish that was killed may have left links, which must not be written through.
  RemoveFiles(/*own=*/false);
  std::map<const BlockFile*, int> uses;
  ForEachFile(manifest.sets,
              [&](const std::string&, const Column& values) { ++uses[&values.file()]; });
  ForEachFile(manifest.sets, [&](const std::string& name, const Column& values) {
    resources_.monitor.CheckStop();
    const bool may_move = Wrote(values) && --uses[&values.file()] == 0;
    manifest.columns[name] = ShareFile(resources_, values.file(), ColumnPath(folder_, name),
                                       may_move ? WithoutLinks::kMove : WithoutLinks::kCopy);
  });
  WriteManifest(fs, folder_, manifest);
  manifest = {};
  RemoveOwnFiles();
  return ReadManifest(fs, folder_).info;
}

ColumnWriter::ColumnWriter(Draft& draft, ElementType type, uint32_t width, uint64_t buffer_bytes)
    : ColumnWriter(draft.resources(), draft.NewStem(), {type, 0, width}, buffer_bytes) {}

ColumnWriter::ColumnWriter(const Resources& resources, const Path& stem, Column shape,
                           uint64_t buffer_bytes)
    : BlockFileWriter(resources, stem, buffer_bytes),
      resources_(resources),
      stem_(stem),
      shape_(std::move(shape)) {}

Column ColumnWriter::Close() {
  const FileRecord record = Finish();
  Column values = shape_;
  values.rows = record.bytes / values.row_bytes();
  if (values.rows > 0) values.stored = BlockFile::Open(resources_, stem_, record);
  return values;
}

}  // namespace sluice
