# PostgreSQL, two controllers, workers and a load balancer. docs/operations/deployment.md says how to start it.
name: yardmaster

x-environment: &environment
  YARDMASTER_DATABASE: postgres://yardmaster:${POSTGRES_PASSWORD:?put it in .env}@postgres/yardmaster
  YARDMASTER_SECRET: ${YARDMASTER_SECRET:?put it in .env}
  YARDMASTER_TRACE_URL: ${YARDMASTER_TRACE_URL:-}

x-node: &node
  image: yardmaster
  pull_policy: never
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
  # A node gives its running jobs ten minutes when it is told to stop.
  stop_grace_period: 11m
  logging: { driver: local }
  depends_on:
    postgres: { condition: service_healthy }

x-controller: &controller
  <<: *node
  command: [controller]
  environment:
    <<: *environment
    YARDMASTER_ADMIN_PASSWORD: ${YARDMASTER_ADMIN_PASSWORD:?put it in .env}
    # Docker picks the network's range. From outside it only the balancer reaches a controller, and it replaces the headers.
    YARDMASTER_TRUSTED_PROXIES: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
  networks:
    default: { aliases: [controller] }

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=200]
    shm_size: 256m
    environment:
      POSTGRES_USER: yardmaster
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U yardmaster
      interval: 2s
      retries: 30

  # Two services and not two replicas, so that each keeps its name and can be replaced alone.
  controller-1:
    <<: *controller
    hostname: controller-1
    volumes: [controller-1:/data, files:/files]

  controller-2:
    <<: *controller
    hostname: controller-2
    volumes: [controller-2:/data, files:/files]

  worker:
    <<: *node
    command: [worker]
    environment: *environment
    volumes: [files:/files]
    deploy:
      replicas: ${WORKERS:-2}

  balancer:
    image: haproxy:2.6
    restart: unless-stopped
    logging: { driver: local }
    volumes: [./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro]
    ports:
      - ${PUBLISH:-127.0.0.1}:8080:8080
      - ${PUBLISH:-127.0.0.1}:8081:8081

volumes:
  database:
  controller-1:
  controller-2:
  files:
