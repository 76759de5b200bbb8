// The loader gets batches to the devices. A thread of its own runs a BatchSource, most often a
// WindowLoop, which fills a queue. The consumer's thread takes the batches a group at a time, and
// they are placed on their devices. Rows that the devices keep are added just before a batch's
// turn. With a DevicePlan, Run is a DeviceLoop in place of all that.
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

#include "engine/batch/batch_spec.h"
#include "engine/pipeline/device_loop.h"
#include "engine/pipeline/shared_cache.h"

namespace sluice {

class Loader {
 public:
  using Consumer = BatchConsumer;

  // The batches that are consumed together, each on its device.
  struct Group {
    Permit permit;  // First, so that the queue gets its bytes back after the batches are freed.
    std::vector<Batch> batches;
    double upload_seconds = 0;  // It includes waiting for the kernels that were queued before.
  };

  // One run through the batches of a source, which must be within the bounds of the loader's plan.
  // It must outlive its groups. A loader has one stream at a time.
  class Stream {
   public:
    // What the stream does is added to `profile` by the time that it is destroyed. `paged` takes
    // the place of the rows that the devices keep.
    Stream(Loader& loader, BatchSource source, Profile& profile, const KeptRows* paged = nullptr);
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    ~Stream();

    // The next group, or null after the last. An error of the source is thrown here.
    std::unique_ptr<Group> Next();
    // Hands the next `groups`, or all that are left, to `consume`.
    void Feed(const Consumer& consume, uint64_t groups = UINT64_MAX);

   private:
    friend class Loader;

    void Load(const BatchSource& source, const std::stop_token& stop);
    void PlaceNext();
    // Counts the distinct rows of the first few batches. It reorders their edges.
    void CountRows(Group& group);
    void AddCompute(double seconds);

    Loader& loader_;
    Profile& profile_;
    Profile loading_profile_;
    const KeptRows* paged_;
    BatchQueue queue_;
    std::vector<uint64_t> row_counts_;  // The distinct rows of the first few batches.
    uint64_t most_counted_;             // How many batches to count the rows of.
    double fastest_ = 0;            // Seconds of compute on the group that loading disturbed least.
    uint64_t fed_ = 0;              // The groups that Feed has handed over.
    double computed_ = 0;           // The seconds of compute on those.
    std::unique_ptr<Group> ready_;  // A group that Preview has taken from `next_` early.
    // The next group is uploaded while one is in use. That waits on the loading thread, which is
    // therefore declared after it, and stops first.
    std::future<std::unique_ptr<Group>> next_;
    std::jthread loading_;
  };

  // If the batches have norms, `graph` must be a variant from WithNorms.
  Loader(const Resources& resources, const Graph& graph, DeviceSpan devices,
         const LoaderPlan& plan);

  // If the plan shares its cache, all the ranks of `host` call this before anything else.
  void ShareCache(Channel& host);

  // Streams the batches of `spec` from position `first` to `consume`, on this thread. With
  // spec.part, `paged` has that part's rows.
  void Run(const BatchSpec& spec, uint64_t first, Profile& profile, const Consumer& consume,
           const KeptRows* paged = nullptr);

  // Promises that the Run after the next is of `sequel`, whole, unless the next throws. If that
  // saves passes, the next Run then loads those batches too, in its own last windows. Both are of
  // nodes, and have one set of hops.
  void Expect(BatchSpec sequel);

  // For a consumer: as BatchQueue::Preview, for such batches after its own as are ready by now.
  void Preview(const std::function<bool(const Batch&)>& visit);

  // These three are for a BatchSource, on the loading thread.
  RowContext ContextFor(const BatchSpec& spec, const BatchSink& sink);
  // The source of rows that the plan has chosen for an epoch of that many batches.
  std::unique_ptr<RowSource> OpenRows(const RowContext& context, uint64_t batches);
  // Samples the batches of `spec` from position `first`, and gives them to `rows`.
  void Sample(const BatchSpec& spec, uint64_t first, RowSource& rows, Profile& profile);

  // As DeviceLoop::CheckDamage. The host finds damage before a batch is consumed.
  void CheckDamage() const {
    if (device_loop_) device_loop_->CheckDamage();
  }

  // Adds all that the loader has read and uploaded to `profile`.
  void Record(Profile& profile) const;

 private:
  // The device of a group's batch.
  size_t DeviceOf(size_t batch) const { return batch * devices_.size() / plan_.window.group; }
  void KeepRows(Profile& profile);
  // Feeds the first part of a stream that has a sequel, or else the sequel.
  void RunShared(const BatchSpec& spec, uint64_t first, const Consumer& consume);
  std::unique_ptr<Group> Place(BatchQueue& queue);

  const Graph& graph_;
  DeviceSpan devices_;
  LoaderPlan plan_;
  std::optional<SharedCache> shared_;
  Scanner scanner_;
  std::vector<KeptRows> kept_;  // The rows that each device keeps.
  SlicedFiles sliced_;
  std::deque<Uploader> uploaders_;
  std::optional<DeviceLoop> device_loop_;
  Profile scratch_reads_;  // What sources have read back from scratch files, in all streams.
  Stream* stream_ = nullptr;
  std::optional<BatchSpec> sequel_;
  Profile shared_profile_;  // The figures of streams that had a sequel, but for its compute.
  std::optional<Stream> shared_stream_;  // A stream whose sequel has yet to be consumed.
};

}  // namespace sluice
