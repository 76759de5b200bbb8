#include "engine/run/examples.h"

#include <algorithm>
#include <array>

#include "storage/format/block_stream.h"
#include "storage/ids/id_key.h"
#include "storage/ids/pair_lookup.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

constexpr uint64_t kLabelBatchBytes = KiB(512);
constexpr uint64_t kIdsAtOnce = 8192;

uint64_t LabelBytesOf(const Examples& examples) {
  return LabelBytes(examples.label_kind(), examples.classes());
}

// The number of training examples whose labels are read at once.
uint64_t LabelBatchRows(const Examples& examples) {
  return std::min(examples.count(Split::kTrain),
                  CeilDiv(kLabelBatchBytes, LabelBytesOf(examples) + sizeof(NodeId)));
}

// Reads a split from its first example to its last.
class SplitReader {
 public:
  SplitReader(BufferManager& memory, const Examples& examples, Split split)
      : graph_(examples.graph()),
        task_(examples.task()),
        file_((task_ == nullptr ? graph_.split(split) : task_->split(split)).file()),
        stream_(StreamOf(memory, file_, kLeastStreamBuffer)),
        node_count_(examples.nodes().count),
        left_(examples.count(split)) {}

  const BlockFile& file() const { return file_; }

  // Fills `nodes` unless the split ends first, and returns what it filled. A task also gives their
  // `times` and packed `labels`, where those are not null.
  std::span<NodeId> Read(std::span<NodeId> nodes, Time* times, std::byte* labels) {
    nodes = nodes.first(std::min<uint64_t>(nodes.size(), left_));
    left_ -= nodes.size();
    if (task_ == nullptr) nodes = ReadIds(*stream_, graph_.id_bytes(), nodes);
    for (size_t i = 0; task_ != nullptr && i < nodes.size(); ++i) {
      TimedNode example;
      stream_->Read(std::as_writable_bytes(std::span(&example, 1)));
      nodes[i] = example.node;
      if (times != nullptr) times[i] = example.time;
      const uint64_t wanted = labels == nullptr ? 0 : task_->label_bytes();
      if (wanted > 0) stream_->Read({labels + (i * wanted), wanted});
      stream_->Skip(task_->example_bytes() - sizeof(example) - wanted);
    }
    if (!nodes.empty() && std::ranges::max(nodes) >= node_count_) FailOutOfRange(file_);
    return nodes;
  }

 private:
  const Graph& graph_;
  const TaskTable* task_;
  const BlockFile& file_;
  std::unique_ptr<ByteStream> stream_;
  uint64_t node_count_;
  uint64_t left_;  // The examples that have not been read.
};

void CheckClasses(const Labels& labels, uint32_t classes, const BlockFile& file) {
  for (size_t row = 0; row < labels.rows(); ++row) {
    const int32_t label = labels.ClassOf(row);
    if (label != kUnlabelled && static_cast<uint32_t>(label) >= classes) FailOutOfRange(file);
  }
}

}  // namespace

uint64_t Examples::count(Split split) const {
  if (task_ == nullptr) return SplitSize(graph_->info(), split);
  const TaskInfo& info = task_->info;
  return std::array{info.train, info.valid, info.test}.at(static_cast<size_t>(split));
}

HeldSchema Examples::ReadNames(const Resources& resources) const {
  if (task_ == nullptr) return ReadSchema(resources, *graph_);
  return {resources.memory.Reserve(NamesFootprint(), "the labels' names"),
          {.labels = task_->labels}};
}

uint64_t Examples::NamesFootprint() const {
  if (task_ == nullptr) return SchemaFootprint(*graph_);
  uint64_t bytes = 0;
  for (const std::string& name : task_->labels) bytes += name.size() + 4;  // As in JSON.
  return SchemaFootprint(bytes);
}

BatchSpec Examples::Seeds(Split split) const {
  BatchSpec spec{.chosen = {0, count(split)}, .labels = true, .task = task_};
  if (task_ == nullptr) spec.seed_bytes = graph_->id_bytes();
  spec.seeds = (task_ == nullptr ? graph_->split(split) : task_->split(split)).stored.get();
  return spec;
}

uint64_t Examples::LabelsFootprint() const {
  const uint64_t rows = LabelBatchRows(*this);
  return ChargeFor<NodeId>(rows) + BufferManager::Charge(rows * LabelBytesOf(*this)) +
         ByteStream::Footprint(kLeastStreamBuffer);
}

void Examples::VisitTrainingLabels(const Resources& resources,
                                   const std::function<void(const Labels&)>& visit) const {
  const uint64_t row_bytes = LabelBytesOf(*this);
  const uint64_t step = LabelBatchRows(*this);
  if (step == 0) return;
  const auto buffer = resources.memory.AllocateArray<NodeId>(step, "labels");
  const Buffer rows = resources.memory.Allocate(step * row_bytes, "labels");
  // A task keeps each label beside its node. A graph of one type has a column of them.
  std::optional<Scanner> scanner;
  if (task_ == nullptr) {
    scanner.emplace(resources, ScanShape::Smallest(graph_->largest_column_bytes(), resources.io),
                    Caching::kNever);
  }
  SplitReader train(resources.memory, *this, Split::kTrain);
  const BlockFile& file = task_ == nullptr ? graph_->labels().file() : train.file();
  for (std::span<NodeId> nodes;
       !(nodes = train.Read(buffer.span(), nullptr, rows.data())).empty();) {
    if (scanner) {
      if (!std::ranges::is_sorted(nodes)) FailOutOfRange(train.file());
      GatherRows(*scanner, file, row_bytes, row_bytes, std::array{RowList{nodes, rows.data()}});
    }
    const Labels labels(label_kind(), classes(), rows.span().first(nodes.size() * row_bytes));
    if (label_kind() == LabelKind::kClass) CheckClasses(labels, classes(), file);
    visit(labels);
  }
}

uint64_t Examples::KeysFootprint(IoBackend io, uint64_t most) const {
  const uint64_t batch = std::min(most, kIdsAtOnce);
  return (nodes().pairs_of.empty() ? IdLookup::Footprint(nodes(), io, batch)
                                   : PairLookup::Footprint(*graph_, task_->set, io, batch)) +
         ChargeFor<NodeId>(batch) + (task_ == nullptr ? 0 : ChargeFor<Time>(batch)) +
         ByteStream::Footprint(kLeastStreamBuffer);
}

void Examples::VisitKeys(const Resources& resources, Split split,
                         const std::function<void(uint64_t)>& visit) const {
  const uint64_t total = count(split);
  if (total == 0) return;
  SplitReader reader(resources.memory, *this, split);
  const auto buffer = resources.memory.AllocateArray<NodeId>(std::min(total, kIdsAtOnce), "ids");
  const auto times =
      resources.memory.AllocateArray<Time>(task_ == nullptr ? 0 : buffer.size(), "ids");
  const uint64_t type = task_ == nullptr ? 0 : IdKey(task_->info.type);
  const auto key_of = [&](uint64_t id, size_t row) {
    if (task_ == nullptr) return id;
    const std::array parts = {type, id, static_cast<uint64_t>(times[row])};
    return Hash(std::as_bytes(std::span(parts)));
  };
  const auto of_nodes = [&](size_t first, std::span<const std::string_view> ids) {
    for (size_t i = 0; i < ids.size(); ++i) visit(key_of(IdKey(ids[i]), first + i));
  };
  const auto of_pairs = [&](size_t first, std::span<const std::string_view> sources,
                            std::span<const std::string_view> destinations) {
    for (size_t i = 0; i < sources.size(); ++i)
      visit(key_of(RandomKey(IdKey(sources[i])).With(IdKey(destinations[i])).bits(), first + i));
  };
  std::optional<IdLookup> ids;
  std::optional<PairLookup> ends;
  if (nodes().pairs_of.empty()) {
    ids.emplace(resources, nodes(), buffer.size());
  } else {
    ends.emplace(resources, *graph_, task_->set, buffer.size());
  }
  uint64_t done = 0;
  for (std::span<NodeId> nodes;
       !(nodes = reader.Read(buffer.span(), times.data(), nullptr)).empty();) {
    if (ids) ids->Lookup(nodes, of_nodes);
    if (ends) ends->Lookup(nodes, of_pairs);
    if (nodes.size() < kIdsAtOnce) break;
    resources.monitor.Report({"reading ids", noun(), done += nodes.size(), total});
  }
}

}  // namespace sluice
