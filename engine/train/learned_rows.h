// The learned inputs of batches: out of the table and onto a device, and their gradients back.
#pragma once

#include <optional>

#include "engine/pipeline/loader.h"
#include "engine/table/vectors.h"
#include "engine/train/row_preview.h"

namespace sluice {

// A table on disk is borrowed for as many coming batches as the buffer has room for, in one visit
// that goes in file order. The arithmetic is that of a table in memory, so the weights are too. A
// table on servers is borrowed for one step, so that the other ranks soon see its changes.
//
// A table in memory may also be kept on one device, where kernels read and step its rows. For a
// device that is not the host, the arithmetic is portable::RowOptimiser's wherever the table is.
class LearnedRows {
 public:
  // The memory for batches of up to `rows` input nodes: on the host, and on a device.
  static uint64_t HostFootprint(const TableShape& shape, uint64_t rows);
  static uint64_t DeviceFootprint(const Device& device, const TableShape& shape, uint64_t rows);
  // The device bytes of a table that KeepOn has put there.
  static uint64_t KeptFootprint(const TableShape& shape, uint64_t rows);

  LearnedRows(const Resources& resources, LearnedTable& table, uint64_t buffer_rows, double lr,
              UntrainedRows untrained = UntrainedRows::kZero);

  // Copies the table, whose home is memory, to `device`, which takes every batch from now on. Their
  // frontiers may be on the device alone. The table itself is then up to date only after Flush.
  void KeepOn(Device& device);
  // Whether KeepOn has been called, so that no step waits for the device.
  bool kept() const { return keeper_ != nullptr; }

  // From now on Update leaves the rows of these nodes as they are.
  void Freeze(Range nodes) { frozen_ = nodes; }

  // Comes before the two calls below, for the batches of one step. What comes after those is known
  // from `preview`, or else from their `loader`. Either may be null.
  void Prefetch(std::span<const Batch> batches, Loader* loader, const RowPreview& preview);

  // The batch's input, with ModelInput::rows. Without a gradient, a row that has never been
  // trained gives what it does in ScanVectors. Thread-safe.
  ModelInput InputOf(Device& device, const Batch& batch, bool has_gradient) const;

  // Steps the batch's rows along `scale` times the gradient of `input`. A row of zeros is that of a
  // node with nothing to learn from, and stays as it is.
  void Update(Device& device, const Batch& batch, const ModelInput& input, double scale);

  void EndStep();

  // Writes every change back to the table. It waits for a device that keeps the table.
  void Flush();

  // From now on, reads these vectors in place of the table. They must outlive this, and are
  // not trained.
  void ReadInstead(const BlockFile& vectors);

 private:
  float* RowOf(NodeId node) const;
  template <typename Visit>
  void ForRows(const Batch& batch, const Visit& visit) const;
  // Writes the rows of the batch's input nodes to `out`, which is on `device`, through the host.
  void SendRows(Device& device, const Batch& batch, bool zeroes, Rows out) const;

  const Resources& resources_;
  LearnedTable& table_;
  const TableShape& shape_;
  float* resident_;
  float lr_;
  UntrainedRows untrained_;
  Range frozen_;
  std::optional<Lease> lease_;
  bool changed_ = false;
  const BlockFile* instead_ = nullptr;
  Device* keeper_ = nullptr;  // The device that keeps the table, if one does.
  DeviceBuffer kept_;         // The table there, or the packed vectors of `instead_`.
};

}  // namespace sluice
