# Three hubs on PostgreSQL, behind a load balancer: see docs/operating.md.
name: baton

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: baton
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:?put a long random one in deploy/.env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new database has only a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=baton]
      interval: 2s
      retries: 30

  hub:
    build: ..
    restart: unless-stopped
    deploy:
      replicas: 3
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      BATON_DATABASE: postgres://baton@postgres:5432/baton
      PGPASSWORD: *password
      OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}
    volumes:
      # A folder, so that a hub sees a file that an editor has replaced.
      - ./config:/etc/baton:ro
      - keys:/keys
      - models:/models
    # Longer than drain_timeout.
    stop_grace_period: 45s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]

  balancer:
    image: haproxy:3.2
    restart: unless-stopped
    depends_on:
      hub: {condition: service_healthy}
    ports:
      # It speaks plain HTTP, so add TLS before you open it to a network.
      - 127.0.0.1:7420:7420
    volumes:
      - ./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro

volumes:
  database:
  keys:
  models:
