// A daemon that gives wrong answers, to show that a suite can fail.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "blasd/graph_spec.h"
#include "blasd/outcome.h"

namespace grpc {
class Server;
}

namespace blasd::testing {

struct Lies {
  std::function<void(GraphSpec&)> graph = [](GraphSpec&) {};
  std::function<void(Outcome&)> outcome = [](Outcome&) {};
};

// A kernel's commonest fault: a lie that spoils every operation.
void SkipLastElements(GraphSpec& graph);

// Stands in front of the test program's daemon, and alters each job of Client::Run on its way there
// and back. Its clients must go first.
class LyingDaemon {
 public:
  explicit LyingDaemon(Lies lies);
  ~LyingDaemon();

  const std::string& address() const { return address_; }

 private:
  class Relay;

  std::string address_;
  std::unique_ptr<Relay> relay_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace blasd::testing
