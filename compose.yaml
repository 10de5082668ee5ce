# A pool of three peers and a client. docs/containers.md has the steps.

x-host: &host
  image: ${BRICKLAYER_IMAGE:-bricklayer}
  restart: unless-stopped
  # Mounts, and GlusterFS's trusted extended attributes.
  cap_add: [SYS_ADMIN]
  security_opt: ["apparmor:unconfined"]
  devices: [/dev/fuse]
  secrets:
    - source: pool
      target: /var/lib/glusterd2/auth

x-peer: &peer
  <<: *host
  # Without the second, Docker refuses the call that ends mounts' wait for a dead peer.
  cap_add: [SYS_ADMIN, SYS_PTRACE]
  # Loop devices and their control device. The daemon makes the nodes.
  device_cgroup_rules: ["b 7:* rwm", "c 10:237 rwm"]
  tmpfs: [/run]
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, glustercli, --timeout, "4", cluster, status]
    interval: 5s
    timeout: 5s
    retries: 3
    start_period: 1m

services:
  a:
    <<: *peer
    hostname: a
    command: [glusterd2, --peeraddress, "a:24008"]
    volumes: ["a-state:/var/lib/glusterd2", "a-bricks:/srv/bricks"]
  b:
    <<: *peer
    hostname: b
    command: [glusterd2, --peeraddress, "b:24008"]
    volumes: ["b-state:/var/lib/glusterd2", "b-bricks:/srv/bricks"]
  c:
    <<: *peer
    hostname: c
    command: [glusterd2, --peeraddress, "c:24008"]
    volumes: ["c-state:/var/lib/glusterd2", "c-bricks:/srv/bricks"]

  client:
    <<: *host
    hostname: client
    init: true
    command: [sleep, infinity]
    environment:
      GD2_ENDPOINTS: a,b,c
    healthcheck:
      test: [CMD, glustercli, --timeout, "8", cluster, status]
      interval: 10s
      timeout: 10s
    depends_on:
      a: {condition: service_healthy}
      b: {condition: service_healthy}
      c: {condition: service_healthy}

networks:
  default:
    internal: true

secrets:
  pool:
    file: ./pool.secret

volumes:
  a-state:
  a-bricks:
  b-state:
  b-bricks:
  c-state:
  c-bricks:
