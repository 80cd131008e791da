# The program, the C libraries it links and CA roots. No shell, no package manager, not root.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked && deploy/rootfs.sh target/release/firstlight /rootfs

FROM scratch
COPY --from=build /rootfs/system /
COPY --from=build --chown=65532:65532 /rootfs/data /data
USER 65532:65532
ENV FIRSTLIGHT_LISTEN=0.0.0.0:7380
ENV FIRSTLIGHT_ADMIN=0.0.0.0:7381
ENV FIRSTLIGHT_DATA_DIR=/data
EXPOSE 7380 7381
VOLUME /data
ENTRYPOINT ["/usr/local/bin/firstlight"]
CMD ["serve"]
