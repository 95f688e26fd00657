# One server and its database. Put the five variables in a file called .env, then: docker compose up -d
services:
  database:
    image: postgres:18
    environment:
      POSTGRES_USER: countersign
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?choose one, of letters and digits}
    volumes: [database:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=countersign]
      interval: 2s
      retries: 30
    restart: unless-stopped

  countersign:
    build: .
    depends_on:
      database: {condition: service_healthy}
    environment:
      COUNTERSIGN_DATABASE_URL: postgres://countersign:${DATABASE_PASSWORD}@database/countersign
      COUNTERSIGN_PUBLIC_URL: ${PUBLIC_URL:-http://localhost:8080}
      COUNTERSIGN_OIDC_ISSUER: ${OIDC_ISSUER:?}
      COUNTERSIGN_OIDC_CLIENT_ID: ${OIDC_CLIENT_ID:?}
      COUNTERSIGN_OIDC_CLIENT_SECRET: ${OIDC_CLIENT_SECRET:?}
      COUNTERSIGN_GRANT: admin=email:${ADMIN_EMAIL:?}
    ports: ["127.0.0.1:8080:8080"]
    volumes: [keys:/data, backups:/backups]
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped

volumes:
  database:
  keys:
  backups:
