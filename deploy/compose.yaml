# intentd and a broker, both reachable from this machine only:
#
#   export NATS_USER=intentd NATS_PASSWORD=$(openssl rand -hex 16)
#   docker compose -f deploy/compose.yaml up --detach --wait
#   docker compose -f deploy/compose.yaml exec intentd intentd console

name: intentd

services:
  intentd:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    image: intentd:0.1.0
    environment:
      NATS_URL: nats://nats:4222
      NATS_USER: intentd
      NATS_PASSWORD: ${NATS_PASSWORD:?choose a password for the broker}
    ports:
      - 127.0.0.1:8420:8420
    volumes:
      - store:/var/lib/intentd
    depends_on:
      - nats
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    stop_grace_period: 30s
    restart: unless-stopped

  nats:
    image: nats:2.11-alpine
    command: [--config, /etc/nats/intentd.conf]
    configs:
      - source: nats
        target: /etc/nats/intentd.conf
    ports:
      - 127.0.0.1:4222:4222
    volumes:
      - streams:/data
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    restart: unless-stopped

configs:
  # One login for every program. nats.conf in this folder gives each its own.
  nats:
    content: |
      jetstream { store_dir: "/data" }
      authorization { user: intentd, password: "${NATS_PASSWORD}" }

volumes:
  store:
  streams:
