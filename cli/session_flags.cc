#include "cli/session_flags.h"

namespace blasd::cli {

Flag AddBackend(Flags flags, engine::BackendChoice& choice, const char* help) {
  using enum engine::BackendChoice;
  return flags.Choice<engine::BackendChoice>("--backend", choice,
                                             {{"auto", kAuto}, {"gpu", kGpu}, {"cpu", kCpu}}, help);
}

void AddServer(Flags flags, SessionOptions& session) {
  flags.Text("--server", session.server, "ADDRESS",
             "The daemon; else $BLASD_SERVER, else a default socket");
  flags.Text("--certs", session.certs, "DIR",
             "A client's certificates, for TCP; else $BLASD_CERTS");
}

void AddSession(Flags flags, SessionOptions& session) {
  AddServer(flags, session);
  AddBackend(flags, session.backend, "Where to compute if no daemon is running");
}

void AddJson(Flags flags, bool& json) { flags.Switch("--json", json, "Print one JSON object"); }

}  // namespace blasd::cli
