// The source of batches. A thread of its own samples a window of batches, fills all their inputs
// in one pass over the features, and hands them to compute in order. Rows that the devices keep are
// left out of the pass, and added just before a batch's turn.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "engine/batch/batch_source.h"
#include "engine/batch/placed_batch.h"
#include "engine/pipeline/shared_cache.h"
#include "engine/rows/sliced_source.h"

namespace sluice {

class RowFetcher;

class Loader {
 public:
  // Gets the next batch for each device in turn. The last call may have fewer.
  using Consumer = std::function<void(std::span<const DeviceBatch>)>;

  // The batches that are consumed together. Their memory goes back to the stream with it.
  class Group {
   public:
    explicit Group(BatchQueue& queue) : queue_(queue) {}
    Group(const Group&) = delete;
    Group& operator=(const Group&) = delete;
    ~Group();

    std::span<const DeviceBatch> batches() const { return batches_; }

   private:
    friend class Loader;

    BatchQueue& queue_;
    std::vector<BatchQueue::Entry> entries_;
    std::vector<PlacedBatch> placed_;
    std::vector<DeviceBatch> batches_;
  };

  // One pass through the batches of `source`, which must be within the bounds that the plan was
  // made for. It outlives its groups, and adds what it did to `profile`. A loader has one at a
  // time.
  class Stream {
   public:
    // `paged` takes the place of the rows that the devices keep.
    Stream(Loader& loader, BatchSource& source, Profile& profile, const KeptRows* paged = nullptr);
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    ~Stream();

    // Null after the last. An error of the source comes out here.
    std::unique_ptr<Group> Next();
    // Hands the next `groups`, or all that are left, to `consume`.
    void Feed(const Consumer& consume, uint64_t groups = UINT64_MAX);

   private:
    friend class Loader;

    void PlaceNext();

    Loader& loader_;
    BatchSource& source_;
    Profile& profile_;
    const KeptRows* paged_;
    BatchQueue queue_;
    std::vector<uint64_t> row_counts_;
    double pull_seconds_ = 0;
    double fastest_ = 0;  // The group that the loading thread disturbed least.
    // The next group is uploaded while one is in use. That waits on the loading thread, which is
    // therefore declared after it, and stops first.
    std::unique_ptr<Group> ready_;  // Taken from next_ early.
    std::future<std::unique_ptr<Group>> next_;
    std::jthread loading_;
  };

  Loader(const Resources& resources, const Graph& dataset, DeviceSpan devices,
         const LoaderPlan& plan);

  // First, and on all the ranks of `host`, if the plan shares its cache.
  void ShareCache(Channel& host, const BlockFile* norms);
  // Reads the rows that the devices keep, unless they have them.
  void KeepRows(const BlockFile* norms, Profile& profile);

  // Streams the batches of `spec` from position `first` to `consume`, on this thread. With
  // spec.part, `paged` has that part's rows. A plan that does not read the features needs
  // `fetcher`.
  void Run(const BatchSpec& spec, uint64_t first, Profile& profile, const Consumer& consume,
           const KeptRows* paged = nullptr, RowFetcher* fetcher = nullptr);

  // For a consumer: as BatchQueue::Preview, for such batches after its own as are ready by now.
  void Preview(const std::function<bool(const Batch&)>& visit);

  // For a source, on the loading thread.
  Scanner& scanner() { return scanner_; }
  const LoaderPlan& plan() const { return plan_; }

  // Adds all that it has read and uploaded to `profile`.
  void Record(Profile& profile) const;

 private:
  std::unique_ptr<Group> Place(BatchQueue& queue);

  const Graph& dataset_;
  DeviceSpan devices_;
  LoaderPlan plan_;
  std::optional<SharedCache> shared_;
  Scanner scanner_;
  std::vector<KeptRows> kept_;
  std::optional<ColumnSlices> slices_;
  std::deque<Uploader> uploaders_;
  Stream* stream_ = nullptr;
};

}  // namespace sluice
