#include "engine/infer/pair_output.h"

#include "storage/format/block_stream.h"
#include "storage/ids/id_finder.h"
#include "storage/open/open_results.h"

namespace sluice {

ResultSpec PairWriter::SpecOf(ResultSpec file, const Graph& dataset, const Schema& schema) {
  file.pairs = true;
  file.integer_ids = dataset.info().id_kind != IdKind::kText;
  file.longest_id = LongestId(dataset.nodes());
  file.labels = NamesOrNumbers(schema.relations, dataset.info().relations);
  return file;
}

uint64_t PairWriter::Footprint(const ResultSpec& spec, const Graph& dataset, IoBackend io) {
  const size_t batch = ResultFile::BatchRows(spec);
  return (4 * ChargeFor<NodeId>(batch)) + (2 * IdLookup::Footprint(dataset, io, batch)) +
         ResultFileFootprint(spec);
}

PairWriter::PairWriter(const Resources& resources, const ResultSpec& spec, const Graph& dataset)
    : sources_(resources.memory.AllocateArray<NodeId>(ResultFile::BatchRows(spec), "the output")),
      destinations_(resources.memory.AllocateArray<NodeId>(sources_.size(), "the output")),
      relations_(resources.memory.AllocateArray<uint32_t>(sources_.size(), "the output")),
      scores_(resources.memory.AllocateArray<float>(sources_.size(), "the output")),
      source_ids_(resources, dataset, sources_.size()),
      destination_ids_(resources, dataset, sources_.size()),
      file_(CreateResultFile(resources, spec)) {}

void PairWriter::Write(const Edge& link, float score) {
  sources_[waiting_] = link.src;
  destinations_[waiting_] = link.dst;
  relations_[waiting_] = link.value;
  scores_[waiting_] = score;
  if (++waiting_ == sources_.size()) Flush();
}

void PairWriter::Flush() {
  const auto with_sources = [&](size_t first, std::span<const std::string_view> sources) {
    const auto write = [&](size_t more, std::span<const std::string_view> destinations) {
      file_->Write({sources.subspan(more, destinations.size()), &relations_[first + more],
                    &scores_[first + more], destinations.data()});
    };
    destination_ids_.Lookup(destinations_.span().subspan(first, sources.size()), write);
  };
  source_ids_.Lookup(sources_.span().first(std::exchange(waiting_, 0)), with_sources);
}

void PairWriter::Commit() {
  if (waiting_ > 0) Flush();
  file_->Commit();
}

void WriteFoundLinks(const Resources& resources, ResultSpec spec, const Graph& dataset,
                     const BlockFile& found) {
  spec.rows = found.bytes() / sizeof(FoundLink);
  PairWriter output(resources, spec, dataset);
  const auto stream = StreamOf(resources.memory, found, KiB(256));
  for (FoundLink one{}; stream->ReadValue(one);) output.Write(one.link, one.score);
  output.Commit();
}

}  // namespace sluice
