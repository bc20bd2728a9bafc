# The backend, for a Label Studio that runs elsewhere. The other files here add to this one; see docs/docker.md.
name: label-studio-hoi

services:
  hoi:
    image: label-studio-hoi:cpu
    build:
      context: ..
      dockerfile: docker/Dockerfile
    command: [hoi, serve]
    init: true
    restart: unless-stopped
    stop_grace_period: 20s
    env_file:
      - path: .env
        required: false
    environment:
      LABEL_STUDIO_URL: ${LABEL_STUDIO_URL:-}
      LABEL_STUDIO_API_KEY: ${LABEL_STUDIO_API_KEY:?set it in docker/.env}
      HOI_BASIC_AUTH_USER: ${HOI_BASIC_AUTH_USER:-hoi}
      HOI_BASIC_AUTH_PASSWORD: ${HOI_BASIC_AUTH_PASSWORD:?set it in docker/.env}
    ports:
      - ${PUBLISH_ON:-127.0.0.1}:9090:9090
    extra_hosts:
      - host.docker.internal:host-gateway
    volumes:
      - data:/data
      - models:/models

volumes:
  data:
  models:
