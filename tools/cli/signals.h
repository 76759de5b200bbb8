#pragma once

#include <stop_token>
#include <thread>

namespace sluice::cli {

// Turns the first SIGINT or SIGTERM into a stop request. The same signal again ends the process.
// There is one at a time.
class SignalWatcher {
 public:
  SignalWatcher();
  SignalWatcher(const SignalWatcher&) = delete;
  SignalWatcher& operator=(const SignalWatcher&) = delete;
  ~SignalWatcher();

  std::stop_token token() const { return stop_.get_token(); }

 private:
  std::stop_source stop_;
  std::jthread watcher_;
};

}  // namespace sluice::cli
