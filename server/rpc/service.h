// The handlers of blasd.v1.BlasService. They only translate: each parses, calls the engine or a
// tenant, and converts.
#pragma once

namespace blasd::server {

class Router;

// Adds every method of the service.
void AddHandlers(Router& router);

}  // namespace blasd::server
