FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w" -o /out/countersign ./cmd/countersign

# The image has no PostgreSQL server: give it COUNTERSIGN_DATABASE_URL.
# backup and restore need pg_dump and pg_restore of the database's own version.
FROM debian:trixie-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates postgresql-common && \
    /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y && \
    apt-get install -y --no-install-recommends postgresql-client-15 postgresql-client-16 postgresql-client-17 postgresql-client-18 && \
    rm -rf /var/lib/apt/lists/* && \
    groupadd --gid 65532 countersign && useradd --uid 65532 --gid 65532 --no-create-home countersign && \
    install -d -o 65532 -g 65532 -m 700 /data /backups
COPY --from=build /out/countersign /countersign
USER 65532:65532
ENV COUNTERSIGN_DATA_DIR=/data COUNTERSIGN_LISTEN=0.0.0.0:8080 COUNTERSIGN_LOG_FORMAT=json
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["/countersign"]
CMD ["serve"]
