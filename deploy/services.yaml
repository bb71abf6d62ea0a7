# What the three compose.*.yaml files share. Each adds its image and its device.

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# These two alone see the CA's key, and they have no network.
x-authority: &authority
  <<: *confined
  pull_policy: never # The daemon's service builds the image.
  network_mode: none
  volumes:
    - authority:/certs
    - server:/certs/server

services:
  blasd:
    <<: *confined
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    pull_policy: never # Built if it is missing, and again only by `up --build`.
    command: [serve]
    env_file:
      - {path: .env, required: false}
    environment:
      BLASD_LISTEN: 0.0.0.0:7471,unix:/tmp/blasd.sock
      BLASD_SERVER: unix:/tmp/blasd.sock # For the health check, and `docker compose exec`.
      BLASD_CERTS: /certs/server
      BLASD_METRICS: 0.0.0.0:9471
      BLASD_LOG_FORMAT: json
    ports: ["7471:7471"]
    volumes: ["server:/certs/server:ro"]
    tmpfs: ["/tmp:mode=1777"]
    depends_on:
      certs:
        condition: service_completed_successfully
    healthcheck:
      test: [CMD, blasd, health]
      interval: 10s
      timeout: 10s
      start_period: 60s
    restart: unless-stopped
    stop_grace_period: 30s # The daemon drains for 20 s, and is gone 4 s later.
    logging:
      driver: local # It rotates.

  # Runs before each start: makes what is missing, and renews what is near its end.
  certs:
    <<: *authority
    command: certs /certs --host localhost 127.0.0.1 ${BLASD_HOSTS:-}

  # docker compose run --rm -T client NAME | tar x
  client:
    <<: *authority
    profiles: [tools]
    entrypoint: [sh, -c, 'blasd certs /certs --client "$$1" && tar -C /certs -c "./$$1"', client]
