#pragma once

#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "sluice/runtime.h"

namespace sluice {

// An operation's line to its caller. Thread-safe.
class Monitor {
 public:
  explicit Monitor(Hooks hooks = {}) : hooks_(std::move(hooks)) {}

  void Report(const Progress& progress);
  void Notice(std::string_view text);
  // As Notice, but drops a text that it has passed on before.
  void NoticeOnce(const std::string& text);

  // Forgets the hooks. No other thread may be using the monitor.
  void Detach() { hooks_ = {}; }

  const std::stop_token& stop() const { return hooks_.stop; }
  // Throws kInterrupted if the caller has asked to stop. Long loops call this.
  void CheckStop() const;

 private:
  Hooks hooks_;
  std::mutex mutex_;
  std::set<std::string> noticed_;
};

}  // namespace sluice
