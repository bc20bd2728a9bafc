# Runs the jobs on RQ, in workers of their own, with the state in PostgreSQL.
x-shared: &shared
  HOI_DATABASE_URL: postgresql://hoi@postgres/hoi
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
  HOI_REDIS_URL: redis://redis:6379

x-after-stores: &after-stores
  postgres: { condition: service_healthy }
  redis: { condition: service_healthy }

services:
  hoi:
    command: [hoi, serve, --no-worker]
    environment: *shared
    depends_on: *after-stores
    networks: [default, stores]

  worker:
    extends: { file: compose.yaml, service: hoi }
    image: label-studio-hoi-worker:cpu
    command: [hoi, worker]
    environment:
      <<: *shared
      LABEL_STUDIO_URL: ${LABEL_STUDIO_URL:-http://label-studio:8080}
    ports: !reset []
    healthcheck:
      test: [CMD, hoi, health, --worker]
    depends_on: *after-stores
    networks: [default, stores]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: hoi
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, hoi]
      interval: 5s
    networks: [stores]
    volumes:
      - postgres:/var/lib/postgresql/data

  redis:
    image: redis:7.0
    command: [redis-server, --save, ""] # it holds nothing that the database does not
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
    networks: [stores]

networks:
  stores:
    internal: true

volumes:
  postgres:
