#include "engine/partition/assignment_file.h"

#include <numeric>

#include "engine/partition/pager.h"
#include "storage/base/fail.h"
#include "storage/format/block_stream.h"
#include "storage/ids/id_lookup.h"
#include "storage/ids/ordinals.h"
#include "storage/import/node_list.h"
#include "storage/import/shards.h"
#include "storage/input/column_names.h"
#include "storage/open/open_results.h"

namespace sluice::partition {
namespace {

class Reader {
 public:
  Reader(const Resources& resources, const Graph& dataset, const Path& file, uint32_t limit,
         std::span<Part> parts)
      : resources_(resources), dataset_(dataset), file_(file), limit_(limit), parts_(parts) {}

  // Line i is about the node whose id is i-th in order.
  void ReadLines(ReadOptions options) {
    options.header = options.header.value_or(false);
    const std::vector<Source> sources = ListSources(resources_.fs, {&file_, 1});
    DataCheck check;
    Shards shards(resources_, sources, {.role = InputRole::kNodeList, .options = options}, check,
                  "parts");
    NodesInIdOrder nodes(resources_.memory, dataset_);
    uint64_t lines = 0;
    while (Table* table = shards.NextTable()) {
      const TableInfo& info = table->info();
      if (info.columns != 1) {
        Fail(ErrorKind::kInput,
             "{}: has {} columns, but a METIS partition has one; give a table of node and part a "
             "name that ends in .csv",
             info.name, info.columns);
      }
      for (CellBatch batch = shards.NextBatch(); batch.rows() > 0; batch = shards.NextBatch()) {
        for (size_t row = 0; row < batch.rows(); ++row, ++lines) {
          const Part part = PartIn(info, batch, row, 0);
          if (lines < parts_.size()) parts_[nodes.Next()] = part;
        }
      }
    }
    check.ThrowIfFailed();
    if (lines != parts_.size()) {
      Fail(ErrorKind::kInput, "{}: has {} lines, but {} has {} nodes; it needs one for each",
           file_.string(), lines, dataset_.folder().string(), parts_.size());
    }
  }

  void ReadTable(const ReadOptions& options) {
    BlockFileWriter writer(resources_, kLeastStreamBuffer);
    const auto keep = [&](const TableInfo& table, const CellBatch& batch, size_t id_column) {
      const size_t column = PartColumn(table, id_column);
      for (size_t row = 0; row < batch.rows(); ++row) {
        writer.AppendValue(PartIn(table, batch, row, column));
      }
    };
    const auto listed = ReadNodeList(resources_, dataset_, file_, options, keep);
    const auto given = writer.FinishAndOpen();
    const auto nodes = StreamOf(resources_.memory, *listed, kLeastStreamBuffer);
    const auto parts = StreamOf(resources_.memory, *given, kLeastStreamBuffer);
    const auto seen = resources_.memory.AllocateArray<bool>(parts_.size(), "an assignment");
    std::ranges::fill(seen, false);
    NodeId node = 0;
    for (Part part = 0; nodes->ReadValue(node) && parts->ReadValue(part); parts_[node] = part) {
      if (std::exchange(seen[node], true) && parts_[node] != part) {
        Fail(ErrorKind::kInput, "{}: node {} is in parts {} and {}; remove one of its rows",
             file_.string(), IdOf(node), parts_[node], part);
      }
    }
    if (const auto missing = std::ranges::count(seen, false); missing > 0) {
      Fail(ErrorKind::kInput, "{}: node {} has no part ({} such nodes); add a row for each",
           file_.string(), IdOf(std::ranges::find(seen, false) - seen.begin()), missing);
    }
  }

  uint32_t count() const { return std::ranges::max(parts_) + 1; }

 private:
  static size_t PartColumn(const TableInfo& table, size_t id_column) {
    if (const auto named = FindColumn(table, Meaning::kPart)) return *named;
    if (table.columns == 2) return 1 - id_column;
    Fail(ErrorKind::kInput,
         "{}: has no column \"part\"; it needs node and part, or, with one part on each line, a "
         "name that ends in .part",
         table.name);
  }

  Part PartIn(const TableInfo& table, const CellBatch& batch, size_t row, size_t column) const {
    const Cell& cell = batch.row(row)[column];
    const double part = NumberOf(cell, table.decimal).value_or(-1);
    if (!(part >= 0 && part < limit_) || part != static_cast<Part>(part)) {
      Fail(ErrorKind::kInput, "{}: the part is {}, but must be a whole number from 0 to {}",
           table.Where(batch.lines[row]), Quote(cell), limit_ - 1);
    }
    return static_cast<Part>(part);
  }

  std::string IdOf(NodeId node) const {
    std::string id;
    IdLookup(resources_, dataset_, 1).Lookup({&node, 1}, [&](size_t, auto ids) { id = ids[0]; });
    return Quote(id);
  }

  const Resources& resources_;
  const Graph& dataset_;
  const Path& file_;
  uint32_t limit_;
  std::span<Part> parts_;
};

}  // namespace

uint32_t ReadAssignment(const Resources& resources, const Graph& dataset, const Path& file,
                        const ReadOptions& options, uint32_t limit, std::span<Part> parts) {
  Reader reader(resources, dataset, file, limit, parts);
  IsMetisPartName(file) ? reader.ReadLines(options) : reader.ReadTable(options);
  return reader.count();
}

ResultSpec AssignmentSpec(const Graph& dataset, const Path& file, uint32_t parts) {
  ResultSpec spec{.path = file,
                  .rows = dataset.info().nodes,
                  .assignment = true,
                  .integer_ids = dataset.info().id_kind != IdKind::kText,
                  .longest_id = dataset.ids().longest};
  for (uint32_t part = 0; part < parts; ++part) spec.labels.push_back(std::to_string(part));
  return spec;
}

uint64_t AssignmentFootprint(const Sizes& sizes, const Graph& dataset, const ResultSpec& spec,
                             IoBackend io) {
  const size_t batch = ResultFile::BatchRows(spec);
  return Pager::Footprint(sizes, {kBitsOf<Part>}) + ChargeFor<uint64_t>(batch) +
         ChargeFor<uint32_t>(batch) + NodesInIdOrder::Footprint() +
         IdLookup::Footprint(dataset, io, batch) + ResultFileFootprint(spec);
}

void WriteAssignment(const Job& job, const Graph& dataset, const ResultSpec& spec,
                     const Saved& assignment) {
  const Resources& resources = job.resources;
  const size_t batch = ResultFile::BatchRows(spec);
  const auto ranks = resources.memory.AllocateArray<uint64_t>(batch, "the output");
  const auto classes = resources.memory.AllocateArray<uint32_t>(batch, "the output");
  NodesInIdOrder nodes(resources.memory, dataset);
  IdLookup lookup(resources, dataset, batch);
  const auto file = CreateResultFile(resources, spec);
  Pager pager(job, job.sizes, AssignmentFootprint(job.sizes, dataset, spec, resources.io));
  const NodeArray<Part> parts(pager, job.sizes.nodes, Visits::kAtRandom, assignment);
  for (uint64_t done = 0; done < parts.nodes(); done += batch) {
    resources.monitor.CheckStop();
    resources.monitor.Report({"writing the assignment", "nodes", done, parts.nodes()});
    const std::span<uint64_t> some = ranks.span().first(std::min(batch, parts.nodes() - done));
    for (uint64_t& node : some) node = nodes.Next();
    uint32_t* next = classes.data();
    pager.PickEach(some, {Reads(parts)}, std::identity(),
                   [&](Node node) { *next++ = parts[node]; });
    std::iota(some.begin(), some.end(), done);
    lookup.LookupOrdinals(some, [&](size_t first, std::span<const std::string_view> ids) {
      file->Write({ids, &classes[first]});
    });
  }
  file->Commit();
}

}  // namespace sluice::partition
