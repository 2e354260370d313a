# Three nodes on three brokers, reachable from this machine only:
#
#   export NATS_USER=intentd NATS_PASSWORD=$(openssl rand -hex 16)
#   docker compose -f deploy/cluster/compose.yaml up --detach --wait
#   docker compose -f deploy/cluster/compose.yaml exec a intentd cluster status

name: intentd-cluster

x-node: &node
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  image: intentd:0.1.0
  depends_on: [nats1, nats2, nats3]
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  stop_grace_period: 30s
  restart: unless-stopped

x-login: &login
  NATS_URL: nats://nats1:4222,nats://nats2:4222,nats://nats3:4222
  NATS_USER: intentd
  NATS_PASSWORD: ${NATS_PASSWORD:?choose a password for the brokers}

x-broker: &broker
  image: nats:2.11-alpine
  configs:
    - source: nats
      target: /etc/nats/intentd.conf
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  restart: unless-stopped

services:
  a:
    <<: *node
    environment: {<<: *login, INTENTD_CLUSTER__NODE: a}
    volumes: [a:/var/lib/intentd]
    ports: ["127.0.0.1:8420:8420"]
  b:
    <<: *node
    environment: {<<: *login, INTENTD_CLUSTER__NODE: b}
    volumes: [b:/var/lib/intentd]
  c:
    <<: *node
    environment: {<<: *login, INTENTD_CLUSTER__NODE: c}
    volumes: [c:/var/lib/intentd]

  nats1:
    <<: *broker
    command: [--config, /etc/nats/intentd.conf, --name, nats1]
    volumes: [nats1:/data]
    ports: ["127.0.0.1:4222:4222"]
  nats2:
    <<: *broker
    command: [--config, /etc/nats/intentd.conf, --name, nats2]
    volumes: [nats2:/data]
    ports: ["127.0.0.1:4223:4222"]
  nats3:
    <<: *broker
    command: [--config, /etc/nats/intentd.conf, --name, nats3]
    volumes: [nats3:/data]
    ports: ["127.0.0.1:4224:4222"]

configs:
  nats:
    content: |
      jetstream { store_dir: "/data" }
      authorization { user: intentd, password: "${NATS_PASSWORD}" }
      ping_interval: "1s"
      ping_max: 3
      cluster {
        name: intent
        port: 6222
        routes: ["nats://nats1:6222", "nats://nats2:6222", "nats://nats3:6222"]
      }

volumes: {a: {}, b: {}, c: {}, nats1: {}, nats2: {}, nats3: {}}
