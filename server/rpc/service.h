// blasd.v1.BlasService. It only translates: each handler parses, calls the engine and converts.
#pragma once

#include <memory>

#include "blasd/v1/service.grpc.pb.h"
#include "server/engine/engine.h"
#include "server/rpc/poller.h"

namespace blasd::server {

// Both must outlive it.
std::unique_ptr<grpc::Service> MakeService(engine::Engine& engine, Poller& poller);

}  // namespace blasd::server
