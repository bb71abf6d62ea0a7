// Plain HTTP, for a few pages that are made on request.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

struct mg_connection;
struct mg_context;

namespace blasd::server {

struct Page {
  int status = 200;
  std::string text;
};

// Answers GET and HEAD until it is destroyed. It serves no files.
class HttpServer {
 public:
  // By path. Called on the server's threads, perhaps several at once.
  using Pages = std::map<std::string, std::function<Page()>>;

  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const std::string& address, Pages pages);
  explicit HttpServer(Pages pages) : pages_(std::move(pages)) {}
  ~HttpServer();

 private:
  static int Answer(mg_connection* connection);

  const Pages pages_;
  mg_context* context_ = nullptr;
};

}  // namespace blasd::server
