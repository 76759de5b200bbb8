// How Python calls the library: without the GIL, and open to Ctrl-C.
#pragma once

#include <future>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/error.h"
#include "sluice/runtime.h"
#include "tools/python/objects.h"

namespace sluice::python {

// Runs `work` on another thread, while this one, without the GIL, looks out for Ctrl-C.
template <typename Work>
auto Interruptibly(std::stop_source& stop, const Work& work) {
  auto result = std::async(std::launch::async, work);
  for (;;) {
    {
      const WithoutGil released;
      if (result.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready) break;
    }
    if (PyErr_CheckSignals() == 0) continue;
    const PythonError signalled;
    stop.request_stop();
    {
      const WithoutGil released;
      result.wait();
    }
    try {
      result.get();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInterrupted) throw;  // Such as a checkpoint that failed.
    }
    throw PythonError(signalled);
  }
  return result.get();
}

inline EngineOptions ResourcesOf(const std::optional<std::string>& memory, int threads) {
  try {
    return {.memory = memory ? ParseBytes(*memory) : 0, .threads = threads};
  } catch (const Error& error) {
    throw Error(error.kind(), "memory " + std::string(error.what()));
  }
}

// Returns open(hooks), which runs without the GIL. Its notices become warnings.
template <typename Open>
auto Opened(const Open& open) {
  std::stop_source stop;
  std::vector<std::string> notices;
  auto made = Interruptibly(stop, [&] {
    return open(Hooks{.notice = [&](std::string_view text) { notices.emplace_back(text); },
                      .stop = stop.get_token()});
  });
  for (const std::string& text : notices)
    Object::Import("warnings").Attribute("warn")(text, Object(), /*stacklevel=*/2);
  return made;
}

}  // namespace sluice::python
