# From the repository's root:  docker build -f deploy/Dockerfile -t intentd:0.1.0 .

FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked && cp target/release/intentd /intentd && mkdir /data

# It has no shell and no broker, so give it NATS_URL.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /intentd /usr/local/bin/intentd
COPY --from=build --chown=65532:65532 /data /var/lib/intentd
ENV INTENTD_STORE__DATA_DIR=/var/lib/intentd \
    INTENTD_HTTP__ADDRESS=0.0.0.0:8420 \
    INTENTD_LOG__FORMAT=json
USER 65532:65532
VOLUME /var/lib/intentd
EXPOSE 8420
HEALTHCHECK --interval=15s CMD ["intentd", "status"]
ENTRYPOINT ["intentd"]
CMD ["serve"]
