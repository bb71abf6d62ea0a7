# The targets cpu, rocm and cuda. Build from the top of the checkout:
#
#   docker build -f deploy/Dockerfile --target cuda -t blasd:cuda .
#
# A base can be any Debian or Ubuntu image. A target's two bases must be of the same release.
ARG CPU_BASE=docker.io/library/debian:12-slim
ARG ROCM_BASE=docker.io/rocm/dev-ubuntu-24.04:7.2.4
ARG ROCM_RUNTIME_BASE=docker.io/library/ubuntu:24.04
ARG CUDA_BASE=docker.io/nvidia/cuda:13.0.2-devel-ubuntu24.04
ARG CUDA_RUNTIME_BASE=docker.io/nvidia/cuda:13.0.2-base-ubuntu24.04

FROM ${ROCM_BASE} AS build-rocm
COPY tools /src/tools
RUN /src/tools/install build hip && apt-get install -qq --no-install-recommends ca-certificates
COPY . /src
ARG ROCM_ARCHITECTURES=
RUN /src/deploy/image/build hip "${ROCM_ARCHITECTURES}"

FROM ${ROCM_RUNTIME_BASE} AS rocm
# AMD's image holds the whole toolkit. This takes its repository, to install the runtime alone.
COPY --from=build-rocm /etc/apt /etc/apt
COPY --from=build-rocm /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build-rocm /out /
RUN /usr/local/share/blasd/set-up
ENV BLASD_BACKEND=gpu BLASD_DATA=/var/lib/blasd
USER 10001:10001
ENTRYPOINT ["blasd"]
CMD ["serve"]

FROM ${CUDA_BASE} AS build-cuda
COPY tools /src/tools
RUN /src/tools/install build
COPY . /src
ARG CUDA_ARCHITECTURES=
RUN /src/deploy/image/build cuda "${CUDA_ARCHITECTURES}"

FROM ${CUDA_RUNTIME_BASE} AS cuda
COPY --from=build-cuda /out /
RUN /usr/local/share/blasd/set-up
ENV BLASD_BACKEND=gpu BLASD_DATA=/var/lib/blasd
USER 10001:10001
ENTRYPOINT ["blasd"]
CMD ["serve"]

FROM ${CPU_BASE} AS build-cpu
COPY tools /src/tools
RUN /src/tools/install build
COPY . /src
RUN /src/deploy/image/build none

FROM ${CPU_BASE} AS cpu
COPY --from=build-cpu /out /
RUN /usr/local/share/blasd/set-up
ENV BLASD_BACKEND=cpu BLASD_DATA=/var/lib/blasd
USER 10001:10001
ENTRYPOINT ["blasd"]
CMD ["serve"]
