# Needs FAGTB_ADMIN_KEY and POSTGRES_PASSWORD, in the environment or in .env.
# See docs/operations.md.
name: fagtb

x-fagtb: &fagtb
  build: .
  init: true
  restart: unless-stopped
  # Longer than the 30 seconds for which the API drains.
  stop_grace_period: 40s
  volumes:
    - data:/data
  depends_on:
    postgres:
      condition: service_healthy

# A name without a value is passed on only if it is set.
x-settings: &settings
  FAGTB_DATABASE_URL: postgresql://fagtb@postgres:5432/fagtb
  # Kept out of the URL, where some characters would need escaping.
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
  FAGTB_STORAGE_URL:
  AWS_ENDPOINT_URL:
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_DEFAULT_REGION:
  FAGTB_CHANNELS:
  FAGTB_LOG_FEATURES:
  FAGTB_PROCESSES:
  FAGTB_PUBLIC_URL:
  FAGTB_RETENTION_DAYS:
  FAGTB_TRAINING_THREADS:
  FAGTB_WEBHOOK_ALLOWLIST:

services:
  api:
    <<: *fagtb
    command: [serve, --workers, "0"]
    environment:
      <<: *settings
      FAGTB_ADMIN_KEY: ${FAGTB_ADMIN_KEY:?choose an API key of at least 24 characters}
    ports:
      - ${FAGTB_PUBLISH:-127.0.0.1:8000}:8000

  worker:
    <<: *fagtb
    command: [worker]
    environment: *settings
    # The image's check asks the API. A worker that stalls loses its jobs to the others.
    healthcheck:
      disable: true

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: fagtb
      POSTGRES_DB: fagtb
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which stays closed until the first start has made the database.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fagtb]
      interval: 2s
      retries: 30

  # In .env, set FAGTB_STORAGE_URL=s3://fagtb, AWS_ENDPOINT_URL=http://s3:8333, and an
  # AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY of your choice.
  s3:
    profiles: [s3]
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Without credentials SeaweedFS would let anyone in.
    entrypoint:
      - sh
      - -c
      - ': "$${AWS_ACCESS_KEY_ID:?}" "$${AWS_SECRET_ACCESS_KEY:?}" && exec weed "$$@"'
      - weed
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
    volumes:
      - s3:/data

  # In .env, set FAGTB_METRICS_KEY from `docker compose exec api fagtb keys create --scope audit`.
  prometheus:
    profiles: [prometheus]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    secrets: [metrics_key]
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:9090:9090

secrets:
  # A key with the scope `audit`.
  metrics_key:
    environment: FAGTB_METRICS_KEY

volumes:
  data:
  postgres:
  s3:
  prometheus:
