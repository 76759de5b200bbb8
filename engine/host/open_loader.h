// What both kinds of loader are made of: a budget, a graph, inputs, and epochs in which the next
// batch is prepared while the host works on one.
#pragma once

#include <filesystem>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/budget.h"
#include "engine/host/per_process.h"
#include "engine/sample/input_list.h"
#include "engine/sample/input_order.h"
#include "storage/base/fail.h"
#include "storage/ids/id_lookup.h"

namespace sluice {

// The part of a loader that does not depend on the form of its batches.
class LoaderInputs {
 public:
  static constexpr size_t kIdsAtOnce = 4096;

  // `options` outlive the loader. Throws kUsage unless the data set is `typed` as given.
  LoaderInputs(const Path& folder, bool typed, const LoaderOptions& options,
               const EngineOptions& resources, const Hooks& hooks);

  const Graph& graph() const { return graph_; }
  const InputList& list() const { return list_; }
  InputOrder OrderOf(uint64_t epoch, LoaderRank rank) const {
    return {list_.count, list_.options, epoch, rank};
  }

 protected:
  // The bytes to reserve for the options' lists, and for stacks and small objects.
  uint64_t UncountedBytes() const;
  // `lookup` is of that node set, and takes kIdsAtOnce.
  std::vector<std::string> IdsIn(IdLookup& lookup, NodeSetId set,
                                 std::span<const int64_t> nodes) const;

  OwnResources own_;
  Graph graph_;
  InputList list_;
};

template <typename Output>
class OpenLoader : public LoaderInputs {
 public:
  using LoaderInputs::LoaderInputs;
  OpenLoader(const OpenLoader&) = delete;
  OpenLoader& operator=(const OpenLoader&) = delete;
  virtual ~OpenLoader() = default;

  void Start(uint64_t epoch, LoaderRank rank) {
    Stop();
    order_ = OrderOf(epoch, rank);
    Restart();
    running_ = true;
  }

  std::optional<Output> Next(const std::stop_token& stop) {
    if (!running_) return std::nullopt;
    try {
      const std::stop_callback pass_on(stop, [source = stop_]() mutable { source.request_stop(); });
      std::optional<Output> batch = ahead_.valid() ? ahead_.get() : std::nullopt;
      if (!batch) batch = Make();
      if (stop_.stop_requested()) FailInterrupted();
      if (batch) ahead_ = std::async(std::launch::async, [this] { return WorkAhead(); });
      return batch;
    } catch (...) {
      Stop();
      throw;
    }
  }

 protected:
  const InputOrder& order() const { return order_; }
  // Ends the epoch, and waits for the work on it. A derived class's destructor calls this.
  void Stop() {
    stop_.request_stop();
    ahead_ = {};
    stop_ = {};
    running_ = false;
  }

 private:
  // Drops what is left of an epoch, for the one that order() now has.
  virtual void Restart() = 0;
  // Samples the next batch and gets its rows, or returns false at the end of the epoch. Called
  // again, it reads nothing.
  virtual bool Prepare(const std::stop_token& stop) = 0;
  // Hands over the batch that is prepared.
  virtual Output Write() = 0;
  // Whether the budget has room to write a batch while the host has two.
  virtual bool WritesAhead() const = 0;

  std::optional<Output> Make() {
    return Prepare(stop_.get_token()) ? std::optional(Write()) : std::nullopt;
  }

  std::optional<Output> WorkAhead() {
    if (WritesAhead()) return Make();
    Prepare(stop_.get_token());
    return std::nullopt;
  }

  InputOrder order_ = OrderOf(0, {});
  bool running_ = false;
  std::stop_source stop_;
  std::future<std::optional<Output>> ahead_;
};

// A loader's options, and a Loader that has been opened with them for each process.
template <typename Loader>
struct LoaderPerProcess {
  LoaderPerProcess(const Path& folder, LoaderOptions given, const EngineOptions& resources,
                   const Hooks& hooks)
      : options(std::move(given)),
        loader{std::make_unique<Loader>(folder, options, resources, hooks),
               [this, resources, path = std::filesystem::absolute(folder)] {
                 return std::make_unique<Loader>(path, options, resources, Hooks{});
               }} {}

  LoaderOptions options;
  PerProcess<Loader> loader;
};

}  // namespace sluice
