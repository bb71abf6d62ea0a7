# blasd on an AMD GPU. The host needs the amdgpu driver. See docs/deploying.md.
name: blasd
include: [monitoring/services.yaml]

services:
  blasd:
    extends: {file: services.yaml, service: blasd}
    image: blasd:rocm
    build: {context: .., target: rocm}
    devices: [/dev/kfd, /dev/dri]
    # The daemon is not root, so it needs the groups that own those on the host.
    group_add: [video, "${BLASD_RENDER_GID:-109}"]
    environment:
      ROCR_VISIBLE_DEVICES: ${BLASD_DEVICE:-0}
  certs:
    extends: {file: services.yaml, service: certs}
    image: blasd:rocm
  client:
    extends: {file: services.yaml, service: client}
    image: blasd:rocm

volumes:
  authority:
  server:
