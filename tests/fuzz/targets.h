// What the fuzzer tries. tools/dev/fuzz.sh runs it, and findings_test.cc replays what it has found.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/error.h"

namespace sluice::test {

// An input's first byte chooses among a target's parsers and their options.
struct FuzzTarget {
  std::vector<std::string> seeds;  // Sound inputs.
  // Refuses an input with an Error. Anything else that it throws is a finding.
  std::function<void(uint8_t choice, std::string_view input)> run;

  // Returns the refusal, or nothing.
  std::string Try(std::string_view input) const try {
    if (!input.empty()) run(input.front(), input.substr(1));
    return "";
  } catch (const Error& error) {
    return error.what();
  }
};

FuzzTarget TextTarget();    // Tables and graphs in text, assignments, and the values of flags.
FuzzTarget ArraysTarget();  // .npy, .npz, gzip, and the OGB and GraphBolt layouts.
FuzzTarget StoredTarget();  // The JSON and the safetensors of data sets and runs.
FuzzTarget CallsTarget();   // Each kind of server, and the batches that a trainer receives.

inline FuzzTarget TargetNamed(const std::string& name) {
  const std::map<std::string, FuzzTarget (*)()> targets = {{"text", TextTarget},
                                                           {"arrays", ArraysTarget},
                                                           {"stored", StoredTarget},
                                                           {"calls", CallsTarget}};
  return targets.at(name)();
}

inline std::string Seed(int choice, std::string_view input) {
  return static_cast<char>(choice) + std::string(input);
}

}  // namespace sluice::test
