# blasd on the CPU. See docs/deploying.md.
name: blasd
include: [monitoring/services.yaml]

services:
  blasd:
    extends: {file: services.yaml, service: blasd}
    image: blasd:cpu
    build: {context: .., target: cpu}
  certs:
    extends: {file: services.yaml, service: certs}
    image: blasd:cpu
  client:
    extends: {file: services.yaml, service: client}
    image: blasd:cpu

volumes:
  authority:
  server:
