// What a typed data set says, as lines of text that name nodes by their ids. Two data sets with the
// same facts hold the same graph, however their nodes are numbered and their segments cut.
#pragma once

#include <string>
#include <vector>

#include "storage/dataset/graph.h"
#include "storage/relational/relational.h"
#include "tests/support/sandbox.h"

namespace sluice::test {

// The lines are sorted. A time is in seconds, and "-" stands for no time and for a missing value:
//
//   node users ann 100 x=1.5 c=red
//   change users ann 200 x=2 c=red
//   edge follows ann bob 150 weight=1 x=3
//   example churn train ann 300 yes
using Facts = std::vector<std::string>;

// It verifies the data set too, and that no list of edges descends in time.
Facts FactsOf(const Path& dataset);
// Those of `facts` that start with `prefix`, without it.
Facts Only(const Facts& facts, const std::string& prefix);

// A folder of tables, and the data sets that are made from them.
class Tables {
 public:
  void Write(const std::string& name, std::string_view text) const {
    WriteBytes(folder / name, text);
  }
  // Imports the schema `yaml` as `name`, replacing what is there.
  ImportReport Import(const std::string& yaml, const std::string& name = "set");
  ImportReport Append(const std::string& yaml, const std::string& parent = "set",
                      const std::string& child = "child");
  Facts FactsOf(const std::string& name = "set") const { return test::FactsOf(folder / name); }

  TempFolder folder;
  SandboxOptions machine{.memory = MiB(32)};
  ImportOptions options{.force = true};
  std::vector<std::string> notices;  // Those of the last job.
};

}  // namespace sluice::test
