# NATS, a sandbox cluster and one container per service. See docs/compose.md.
#
#   docker compose up --wait                      on the sandbox
#   docker compose --profile cluster up --wait    on the cluster of $KUBECONFIG

x-build: &build
  context: .
  dockerfile: deploy/image/Dockerfile
  target: trimtab
  args:
    PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.11-slim-bookworm}

x-locked-down: &locked-down
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  tmpfs: [/tmp]

x-trimtab: &trimtab
  <<: *locked-down
  image: trimtab:dev
  pull_policy: never

x-settings: &settings
  TRIMTAB_LISTEN: 0.0.0.0:8080
  TRIMTAB_NATS_URL: nats://nats:4222
  TRIMTAB_LEASE_SECONDS:
  TRIMTAB_NAMESPACES:
  TRIMTAB_OTLP_ENDPOINT:
  TRIMTAB_PROMETHEUS_URL:

x-service: &service
  <<: *trimtab
  restart: unless-stopped
  volumes: [shared:/var/lib/trimtab:ro]
  depends_on:
    nats: {condition: service_healthy}
    sandbox: {condition: service_healthy, required: false}
    kubeconfig: {condition: service_completed_successfully, required: false}
  healthcheck:
    # Importing an HTTP client this often would cost more than the service does.
    test:
      - CMD
      - python
      - -ISc
      - |
        import socket
        health = socket.create_connection(("127.0.0.1", 8080))
        health.sendall(b"GET /readyz HTTP/1.0\r\n\r\n")
        raise SystemExit(health.recv(12)[-3:] != b"200")
    interval: 5s
    start_period: 300s

services:
  bus-users:
    <<: *trimtab
    build: *build
    command: [bus-users, --folder=/var/lib/trimtab, --into=/var/lib/trimtab]
    volumes: [shared:/var/lib/trimtab]

  nats:
    <<: *locked-down
    image: ${NATS_IMAGE:-nats:2.14-alpine}
    user: "65532:65532"
    command: [--config, /shared/users.conf, --jetstream, --store_dir, /tmp, --http_port, "8222"]
    restart: unless-stopped
    volumes: [shared:/shared:ro]
    depends_on:
      bus-users: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 2s
      start_period: 20s

  sandbox:
    <<: *locked-down
    profiles: ["", sandbox] # the empty name: on, unless another profile is asked for
    image: trimtab-sandbox:dev
    pull_policy: never
    platform: linux/amd64
    build: {<<: *build, target: sandbox}
    # It takes addresses for its pods, and then drops root.
    user: root
    cap_add: [NET_ADMIN, SETGID, SETUID, DAC_OVERRIDE] # the last lets `exec sandbox kubectl` read the kubeconfig
    entrypoint: [python, -m, trimtab_sandbox.container]
    command: [--state=/var/lib/trimtab/sandbox, --share=/var/lib/trimtab, --host=sandbox]
    environment: {KUBECONFIG: /var/lib/trimtab/sandbox/kubeconfig, HOME: /tmp}
    volumes: [shared:/var/lib/trimtab]
    depends_on:
      bus-users: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, test, -f, /var/lib/trimtab/sandbox/sandbox.json]
      interval: 2s
      start_period: 180s

  kubeconfig:
    <<: *trimtab
    profiles: [cluster]
    # Root reads your kubeconfig, and leaves a copy that the services' user can read.
    user: root
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER]
    entrypoint: [sh, -ec]
    command: ["for s in watcher collector recommender resizer aggregator horizontal gameserver; do install -o 65532 -m 400 /kubeconfig /var/lib/trimtab/$$s.kubeconfig; done"]
    volumes: ["${KUBECONFIG:-~/.kube/config}:/kubeconfig:ro", shared:/var/lib/trimtab]
    depends_on:
      bus-users: {condition: service_completed_successfully}

  watcher:
    <<: *service
    command: [run, watcher]
    environment:
      <<: *settings
      TRIMTAB_NATS_USER: watcher
      TRIMTAB_NATS_PASSWORD_FILE: /var/lib/trimtab/watcher
      TRIMTAB_KUBECONFIG: /var/lib/trimtab/watcher.kubeconfig

  collector:
    <<: *service
    command: [run, collector]
    environment:
      <<: *settings
      TRIMTAB_NATS_USER: collector
      TRIMTAB_NATS_PASSWORD_FILE: /var/lib/trimtab/collector
      TRIMTAB_KUBECONFIG: /var/lib/trimtab/collector.kubeconfig

  recommender:
    <<: *service
    command: [run, recommender]
    environment:
      <<: *settings
      TRIMTAB_NATS_USER: recommender
      TRIMTAB_NATS_PASSWORD_FILE: /var/lib/trimtab/recommender
      TRIMTAB_KUBECONFIG: /var/lib/trimtab/recommender.kubeconfig

  contention:
    <<: *service
    command: [run, contention]
    environment:
      <<: *settings
      TRIMTAB_NATS_USER: contention
      TRIMTAB_NATS_PASSWORD_FILE: /var/lib/trimtab/contention

  resizer:
    <<: *service
    command: [run, resizer]
    environment:
      <<: *settings
      TRIMTAB_NATS_USER: resizer
      TRIMTAB_NATS_PASSWORD_FILE: /var/lib/trimtab/resizer
      TRIMTAB_KUBECONFIG: /var/lib/trimtab/resizer.kubeconfig

  aggregator:
    <<: *service
    command: [run, aggregator]
    environment:
      <<: *settings
      TRIMTAB_NATS_USER: aggregator
      TRIMTAB_NATS_PASSWORD_FILE: /var/lib/trimtab/aggregator
      TRIMTAB_KUBECONFIG: /var/lib/trimtab/aggregator.kubeconfig

  horizontal:
    <<: *service
    command: [run, horizontal]
    environment:
      <<: *settings
      TRIMTAB_NATS_USER: horizontal
      TRIMTAB_NATS_PASSWORD_FILE: /var/lib/trimtab/horizontal
      TRIMTAB_KUBECONFIG: /var/lib/trimtab/horizontal.kubeconfig

  gameserver:
    <<: *service
    command: [run, gameserver]
    ports: ["127.0.0.1::8081"]
    environment:
      <<: *settings
      TRIMTAB_NATS_USER: gameserver
      TRIMTAB_NATS_PASSWORD_FILE: /var/lib/trimtab/gameserver
      TRIMTAB_KUBECONFIG: /var/lib/trimtab/gameserver.kubeconfig
      TRIMTAB_API_LISTEN: 0.0.0.0:8081
      TRIMTAB_TOKEN_FILE: /var/lib/trimtab/token

  simulator:
    <<: *service
    command: [run, simulator]
    environment:
      <<: *settings
      TRIMTAB_NATS_USER: simulator
      TRIMTAB_NATS_PASSWORD_FILE: /var/lib/trimtab/simulator
      TRIMTAB_API_LISTEN: "off"

  workbench:
    <<: *service
    command: [run, simulator]
    ports: ["127.0.0.1::1212"]
    environment:
      TRIMTAB_LISTEN: 0.0.0.0:8080
      TRIMTAB_API_LISTEN: 0.0.0.0:1212
      TRIMTAB_TOKEN_FILE: /var/lib/trimtab/token

  console:
    <<: *service
    command: [run, console]
    ports: ["127.0.0.1::8090"]
    environment:
      <<: *settings
      TRIMTAB_NATS_USER: console
      TRIMTAB_NATS_PASSWORD_FILE: /var/lib/trimtab/console
      TRIMTAB_API_LISTEN: 0.0.0.0:8090
      TRIMTAB_TOKEN_FILE: /var/lib/trimtab/token
      TRIMTAB_WORKBENCH_URL: http://workbench:1212
      TRIMTAB_WORKBENCH_TOKEN_FILE: /var/lib/trimtab/token

volumes:
  shared:
