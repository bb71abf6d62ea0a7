"""The messages of the gRPC API, written by client_python/generate."""
