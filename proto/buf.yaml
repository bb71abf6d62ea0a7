version: v2
lint:
  use:
    - STANDARD
  ignore:
    - grpc # gRPC's own health service, whose names are not ours to choose.
breaking:
  use:
    - FILE
