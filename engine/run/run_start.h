#pragma once

#include "engine/run/agreement.h"
#include "engine/run/process_group.h"
#include "engine/run/run_folder.h"

namespace sluice {

// The steps that `train` and `embed` both take between their options and their loops. Every rank
// makes each call, in the order below. Only rank 0 need see the run folder.
class RunStart {
 public:
  // Gives the other ranks' `config` all that rank 0 would save of its own, and no `out`; each keeps
  // the options that a run does not save. Then checks that rank 0 may write its run. Throws if a
  // rank has another data set than rank 0, or another `kind` of server.
  template <typename Config>
  RunStart(const Resources& resources, Ranks& ranks, Config& config, const Json& kind = {})
      : resources_(resources), ranks_(ranks) {
    auto& options = config.options;
    const Json own = {{"dry_run", options.dry_run}, {"kind", kind}};
    const Json root = FromRankZero(ranks.all(), {{"config", ToJson(config)}, {"job", own}});
    if (ranks.rank() > 0) {
      const Path dataset = config.dataset;
      CheckSameJob(dataset, config.dataset_digest, own, root);
      options.out.clear();
      options.resume = false;
      config.Load(kRankZero, root.at("config"));
      config.dataset = dataset;
    }
    CheckOut(options.out, options.resume, options.force);
  }

  // Whether there is a run to continue.
  bool resumes() const { return resumes_; }
  // The memory that the job must plan for MPI, in bytes.
  uint64_t mpi_bytes() const { return ranks_.size() > 1 ? kMpiBytes : 0; }

  // Throws kBudget unless the disk of a new run has `bytes` free for its table and vectors.
  void RequireSpace(uint64_t bytes) const;
  // Starts a job that is not a dry run. The result holds mpi_bytes().
  [[nodiscard]] Reservation Begin() const;
  // Waits for the other ranks, so that no run is made, and no plan is reported, if one has failed.
  void WaitForAll() const { ranks_.all().Least(0); }

 private:
  static void CheckSameJob(const Path& dataset, const std::string& digest, const Json& own,
                           const Json& root);
  void CheckOut(const Path& out, bool resume, bool force);

  const Resources& resources_;
  Ranks& ranks_;
  Path out_;  // The run folder. Empty if this rank saves nothing.
  bool asked_to_resume_ = false;
  bool resumes_ = false;
};

}  // namespace sluice
