#pragma once

#include <stdexcept>
#include <string>

namespace sluice {

enum class ErrorKind {
  kUsage,        // An option is out of range, or options disagree.
  kInput,        // A file is missing, or holds something that Sluice cannot accept.
  kDamaged,      // A data set or run is truncated or fails its checksums.
  kBudget,       // The memory budget or the scratch limit is too small for the job.
  kSystem,       // The operating system refused: a full disk, a failed read.
  kDiverged,     // The training loss stopped being finite.
  kInterrupted,  // The caller asked to stop.
  kNetwork,      // A server or another rank failed, or did not answer in time.
};

// The one exception that Sluice throws. what() names the file, line or option, and the remedy.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace sluice
