# blasd on an NVIDIA GPU. The host needs the NVIDIA Container Toolkit. See docs/deploying.md.
name: blasd
include: [monitoring/services.yaml]

services:
  blasd:
    extends: {file: services.yaml, service: blasd}
    image: blasd:cuda
    build: {context: .., target: cuda}
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              device_ids: ["${BLASD_DEVICE:-0}"]
              capabilities: [gpu]
  certs:
    extends: {file: services.yaml, service: certs}
    image: blasd:cuda
  client:
    extends: {file: services.yaml, service: client}
    image: blasd:cuda

volumes:
  authority:
  server:
