#include "server/telemetry/http_server.h"

#include <civetweb.h>

#include <array>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "blasd/text.h"

namespace blasd::server {

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const std::string& address,
                                                              Pages pages) {
  auto server = std::make_unique<HttpServer>(std::move(pages));
  // A caller that connects and says nothing holds one of the threads until the timeout.
  std::array<const char*, 7> settings = {"listening_ports",    address.c_str(), "num_threads", "8",
                                         "request_timeout_ms", "2000",          nullptr};
  const mg_callbacks callbacks = {.begin_request = Answer};
  server->context_ = mg_start(&callbacks, server.get(), settings.data());
  if (server->context_ == nullptr) {
    return absl::UnavailableError("cannot serve HTTP at " + Printable(address));
  }
  return server;
}

HttpServer::~HttpServer() { mg_stop(context_); }

int HttpServer::Answer(mg_connection* connection) {
  const mg_request_info& request = *mg_get_request_info(connection);
  const Pages& pages = static_cast<const HttpServer*>(request.user_data)->pages_;
  const std::string_view method = request.request_method;
  const auto found = pages.find(request.local_uri != nullptr ? request.local_uri : "");
  Page page = {404, "no such page\n"};
  if (method != "GET" && method != "HEAD") {
    page = {405, "only GET and HEAD are served\n"};
  } else if (found != pages.end()) {
    page = found->second();
  }
  const std::string response = absl::StrCat(
      "HTTP/1.1 ", page.status, " ", mg_get_response_code_text(connection, page.status),
      "\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8"  // As Prometheus expects.
      "\r\nAllow: GET, HEAD\r\nConnection: close\r\nContent-Length: ",
      page.text.size(), "\r\n\r\n", method == "HEAD" ? "" : page.text);
  mg_write(connection, response.data(), response.size());
  return page.status;
}

}  // namespace blasd::server
