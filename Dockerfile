# For both processors: docker buildx build --platform linux/amd64,linux/arm64 .
# Without a registry: `cargo xtask images`, then --build-arg BUILDER=nfd-builder
ARG BUILDER=rust:1.94-bookworm
FROM $BUILDER AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,id=nfd-registry-$TARGETARCH,target=/usr/local/cargo/registry \
    --mount=type=cache,id=nfd-target-$TARGETARCH,target=/src/target \
    cargo xtask dist /image

# The programs, the C library that they load, root certificates, and nothing else.
FROM scratch
COPY --from=build /image /
ENV PATH=/usr/bin
# By number, so that Kubernetes can check runAsNonRoot.
USER 65534:65534
