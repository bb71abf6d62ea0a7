#include "server/rpc/mutual_tls.h"

#include <grpcpp/security/auth_metadata_processor.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/server_interceptor.h>
#include <unistd.h>

#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "blasd/error.h"
#include "server/telemetry/log.h"

namespace blasd::server {
namespace {

using grpc::experimental::ServerRpcInfo;

constexpr absl::Duration kRefreshPeriod = absl::Milliseconds(500);

std::string CertificateOf(const grpc::AuthContext* context) {
  if (context == nullptr) return "";
  const auto found = context->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME);
  return found.empty() ? "" : std::string(found.front().data(), found.front().size());
}

// Runs before the handler of every call over TLS, health's and reflection's too.
class CallCheck final : public grpc::AuthMetadataProcessor {
 public:
  explicit CallCheck(std::shared_ptr<tls::GuestList> guests) : guests_(std::move(guests)) {}

  bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& /*metadata*/, grpc::AuthContext* context,
                       OutputMetadata* /*consumed*/, OutputMetadata* /*response*/) override {
    const absl::Status status = guests_->Admit(CertificateOf(context));
    if (status.ok()) return grpc::Status::OK;
    const std::string reason(status.message());
    const absl::MutexLock lock(&mutex_);
    if (logged_.insert(reason).second) {
      Log(LogLevel::kWarning, "refusing a caller", {{"reason", reason}});
    }
    return {grpc::StatusCode::UNAUTHENTICATED, reason};
  }

 private:
  const std::shared_ptr<tls::GuestList> guests_;
  absl::Mutex mutex_;
  std::set<std::string> logged_ ABSL_GUARDED_BY(mutex_);  // At most two for each name of the CA's.
};

// A stream of jobs is one call that never has to end, so each of its messages is checked as well.
class StreamCheck final : public grpc::experimental::Interceptor {
 public:
  StreamCheck(tls::GuestList& guests, grpc::ServerContextBase& context)
      : guests_(guests), context_(context) {}

  void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
    using enum grpc::experimental::InterceptionHookPoints;
    if (batch->QueryInterceptionHookPoint(POST_RECV_MESSAGE)) {
      if (!certificate_) certificate_ = CertificateOf(context_.auth_context().get());
      if (!certificate_->empty() && !guests_.Admit(*certificate_).ok()) {
        // The handler still gets the message, so its jobs are taken out.
        if (void* bytes = batch->GetRecvMessage()) static_cast<grpc::ByteBuffer*>(bytes)->Clear();
        context_.TryCancel();
      }
    }
    batch->Proceed();
  }

 private:
  tls::GuestList& guests_;
  grpc::ServerContextBase& context_;
  // Not yet known when gRPC makes the interceptor. Empty for a Unix socket.
  std::optional<std::string> certificate_;
};

class StreamChecks final : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  explicit StreamChecks(std::shared_ptr<tls::GuestList> guests) : guests_(std::move(guests)) {}

  grpc::experimental::Interceptor* CreateServerInterceptor(ServerRpcInfo* call) override {
    if (std::string_view(call->method()) != "/blasd.v1.BlasService/StreamJobs") return nullptr;
    return new StreamCheck(*guests_, *call->server_context());
  }

 private:
  const std::shared_ptr<tls::GuestList> guests_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<MutualTls>> MutualTls::Open(std::string folder) {
  if (access((folder + "/server").c_str(), F_OK) == 0) folder += "/server";
  BLASD_ASSIGN_OR_RETURN(tls::Credentials own, tls::LoadCredentials(folder, tls::Role::kServer));
  BLASD_ASSIGN_OR_RETURN(std::unique_ptr<tls::GuestList> guests, tls::GuestList::Open(folder, own));
  return std::make_unique<MutualTls>(std::move(own), std::move(guests));
}

MutualTls::MutualTls(tls::Credentials credentials, std::shared_ptr<tls::GuestList> guests)
    : credentials_(std::move(credentials)),
      guests_(std::move(guests)),
      refresher_(&MutualTls::KeepRefreshing, this) {}

MutualTls::~MutualTls() {
  closing_.Notify();
  refresher_.join();
}

std::shared_ptr<grpc::ServerCredentials> MutualTls::Secure(grpc::ServerBuilder& builder) const {
  std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> checks;
  checks.push_back(std::make_unique<StreamChecks>(guests_));
  builder.experimental().SetInterceptorCreators(std::move(checks));

  grpc::SslServerCredentialsOptions options(
      GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = credentials_.authority;
  options.pem_key_cert_pairs.push_back({credentials_.key, credentials_.certificate});
  std::shared_ptr<grpc::ServerCredentials> secured = grpc::SslServerCredentials(options);
  secured->SetAuthMetadataProcessor(std::make_shared<CallCheck>(guests_));
  return secured;
}

void MutualTls::KeepRefreshing() const {
  absl::Status last;
  while (!closing_.WaitForNotificationWithTimeout(kRefreshPeriod)) {
    const absl::StatusOr<int64_t> added = guests_->Refresh();
    const absl::Status& status = added.status();
    if (added.value_or(0) > 0) Log(LogLevel::kInfo, "revoked", {{"certificates", *added}});
    if (!status.ok() && status != last) {
      Log(LogLevel::kError, "keeping the last revocation list",
          {{"error", std::string(status.message())}});
    }
    last = status;
  }
}

}  // namespace blasd::server
