# Adds a Label Studio. LABEL_STUDIO_API_KEY becomes its first user's token.
services:
  label-studio:
    image: heartexlabs/label-studio:1.23.2
    command: [label-studio, start, --no-browser, --enable-legacy-api-token]
    restart: unless-stopped
    environment:
      LABEL_STUDIO_USERNAME: ${LABEL_STUDIO_USERNAME:?set it in docker/.env}
      LABEL_STUDIO_PASSWORD: ${LABEL_STUDIO_PASSWORD:?set it in docker/.env}
      LABEL_STUDIO_USER_TOKEN: ${LABEL_STUDIO_API_KEY:?set it in docker/.env}
      DISABLE_SIGNUP_WITHOUT_LINK: "true"
      # By default it refuses a backend on a private address. Cloud metadata addresses stay banned.
      USE_DEFAULT_BANNED_SUBNETS: "false"
      USER_ADDITIONAL_BANNED_SUBNETS: 169.254.0.0/16
      COLLECT_ANALYTICS: "false"
      LATEST_VERSION_CHECK: "false"
      SENTRY_DSN: ""
      FRONTEND_SENTRY_DSN: ""
    ports:
      - ${PUBLISH_ON:-127.0.0.1}:8080:8080
    volumes:
      - label-studio:/label-studio/data

  hoi:
    environment:
      LABEL_STUDIO_URL: http://label-studio:8080
      HOI_BACKEND_URL: http://hoi.internal:9090
    ports: !reset []
    networks:
      default:
        aliases: [hoi.internal] # Label Studio makes no webhook for a host name without a dot

volumes:
  label-studio:
