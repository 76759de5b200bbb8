#pragma once

#include <memory>

#include "storage/dataset/schema.h"
#include "storage/ids/id_lookup.h"
#include "storage/import/topology.h"
#include "storage/output/result_file.h"

namespace sluice {

// Streams scored links to the user's file, under the user's ids and relation names. The file
// appears only at Commit.
class PairWriter {
 public:
  // Fills in what `file` must know of the ids and relations of `dataset`.
  static ResultSpec SpecOf(ResultSpec file, const Graph& dataset, const Schema& schema);
  static uint64_t Footprint(const ResultSpec& spec, const Graph& dataset, IoBackend io);

  // `spec` outlives the writer.
  PairWriter(const Resources& resources, const ResultSpec& spec, const Graph& dataset);

  void Write(const Edge& link, float score);
  void Commit();

 private:
  void Flush();

  Array<NodeId> sources_;
  Array<NodeId> destinations_;
  Array<uint32_t> relations_;
  Array<float> scores_;
  size_t waiting_ = 0;
  IdLookup source_ids_;
  IdLookup destination_ids_;
  std::unique_ptr<ResultFile> file_;
};

// A scored link, as a scratch file holds it.
struct FoundLink {
  Edge link;
  float score;
};

// Writes a scratch file of those to the user's file. `spec` need not have the number of rows.
void WriteFoundLinks(const Resources& resources, ResultSpec spec, const Graph& dataset,
                     const BlockFile& found);

}  // namespace sluice
