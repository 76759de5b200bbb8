#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "sluice/runtime.h"

namespace sluice::cli {

// A count for a person: "1,234,567".
std::string FormatCount(uint64_t count);
// A time for a person: "0.42 s", "3 min 20 s", "2 h 05 min".
std::string FormatDuration(double seconds);
// `text` with \xNN for each control character, which a file could use to drive the terminal.
std::string Printable(std::string_view text);

// Progress and notices on stderr: a bar on a terminal, and a line now and then elsewhere.
class Terminal {
 public:
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() { Clear(); }

  void Show(const Progress& progress);
  void Say(std::string_view line);
  // Removes the bar.
  void Clear();

 private:
  using Clock = std::chrono::steady_clock;

  std::string Describe(const Progress& progress, Clock::time_point now) const;

  bool interactive_;
  bool bar_shown_ = false;
  std::string stage_;
  uint64_t stage_first_ = 0;
  Clock::time_point stage_start_;
  Clock::time_point last_shown_ = Clock::now();
};

}  // namespace sluice::cli
