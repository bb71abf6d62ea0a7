// Runs another program from a test.
#pragma once

#include <map>
#include <string>

namespace blasd::testing {

struct ChildResult {
  bool succeeded = false;
  std::string output;  // Both stdout and stderr.
};

// Blocks until `program` ends. It inherits this environment, with `variables` added.
ChildResult RunChild(const std::string& program,
                     const std::map<std::string, std::string>& variables);

// The path of a file in the test program's own folder, wherever that has been copied to.
std::string BesideThisProgram(const std::string& name);

}  // namespace blasd::testing
