# A bot and its Postgres. Put POSTGRES_PASSWORD (letters and digits) in the bot's .env, then:
#   export SAYSO_PROJECT=/path/to/my-bot
#   docker compose -f deploy/compose.yaml --env-file "$SAYSO_PROJECT/.env" up --build --detach
name: sayso

services:
  bot:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      additional_contexts:
        project: ${SAYSO_PROJECT:?set it to the absolute path of the folder with sayso.toml}
    env_file: ${SAYSO_PROJECT:?set it to the absolute path of the folder with sayso.toml}/.env
    environment:
      DATABASE_URL: postgresql://sayso:${POSTGRES_PASSWORD:?add it to .env}@postgres/sayso
      PORT: "8000"
    ports:
      - 127.0.0.1:8000:8000
    depends_on:
      postgres:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 60s
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: sayso
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?add it to .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that runs during the first set-up listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=sayso]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
