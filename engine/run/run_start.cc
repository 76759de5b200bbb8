#include "engine/run/run_start.h"

namespace sluice {

void RunStart::CheckSameJob(const Path& dataset, const std::string& digest, const Json& own,
                            const Json& root) {
  if (root.at("config").at("dataset").at("digest") != digest) {
    Fail(ErrorKind::kInput, "{}: is not the data set that rank 0 has; copy it again",
         dataset.string());
  }
  RefuseIf(root.at("job") != own, "it differs from rank 0 in --dry-run or in its kind of server");
}

void RunStart::CheckOut(const Path& out, bool resume, bool force) {
  const bool exists = !out.empty() && IsRunFolder(resources_.fs, out);
  if (exists && !resume && !force) {
    Fail(ErrorKind::kUsage,
         "{}: holds a run; pass --resume to continue it or --force to replace it", out.string());
  }
  if (!exists && !out.empty()) CheckFolderIsFree(resources_.fs, out, FolderKind::kRun, force);
  out_ = out;
  asked_to_resume_ = resume;
  resumes_ = ranks_.all().Least(ranks_.rank() > 0 || (exists && resume)) == 1;
}

void RunStart::RequireSpace(uint64_t bytes) const {
  if (!resumes_ && !out_.empty()) RequireTableSpace(resources_.fs, out_, bytes);
}

Reservation RunStart::Begin() const {
  if (asked_to_resume_ && !resumes_)
    resources_.monitor.Notice("there is no run to resume: starting it");
  return resources_.memory.Reserve(mpi_bytes(), "MPI");
}

}  // namespace sluice
