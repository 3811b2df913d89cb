# The whole stack on one host. `make .env` makes its secrets. See docs/deploy.md.
name: opwatch

x-settings: &settings ${OPWATCH_SETTINGS:-./deploy/compose${COMPOSE_PROFILES:+-gpu}.toml}:/etc/opwatch.toml:ro

x-environment: &environment
  OPWATCH_CONFIG: /etc/opwatch.toml
  # A pool for each worker, so that a task waits for its slot and not in Celery's queue, where it would time out.
  OPWATCH_POOLS: opwatch_cpu=default,build,cpu opwatch_gpu=gpu
  AIRFLOW__CORE__EXECUTOR: CeleryExecutor
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
  AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
  AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin
  AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run make .env}
  AIRFLOW__API__SECRET_KEY: ${API_SECRET:?run make .env}
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:${POSTGRES_PASSWORD:?run make .env}@postgres/airflow
  AIRFLOW__CELERY__RESULT_BACKEND: db+postgresql+psycopg2://airflow:${POSTGRES_PASSWORD}@postgres/airflow
  AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?run make .env}@redis:6379/0
  # opwatch/embedded/queueing.py explains these three.
  AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT: "3600"
  AIRFLOW__CELERY__WORKER_CONCURRENCY: "1"
  AIRFLOW__CELERY_BROKER_TRANSPORT_OPTIONS__VISIBILITY_TIMEOUT: "1209600"

# Only migrate builds this image: services that build one tag together can fail with "already exists".
x-airflow: &airflow
  image: opwatch:cpu
  pull_policy: never
  restart: unless-stopped
  environment: *environment
  volumes: [*settings]
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-check: &check {interval: 30s, timeout: 25s, retries: 5, start_period: 60s}

x-worker: &worker
  <<: *airflow
  # Without PERFMON, Docker denies perf its system call. Where Docker would refuse PERFMON, `make .env` names another.
  cap_add: ["${PROFILING_CAPABILITY:-PERFMON}"]
  environment:
    <<: *environment
    # Empty keys leave boto3 to the host's role.
    AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID?run make .env}
    AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY?run make .env}
    AWS_SESSION_TOKEN: ${AWS_SESSION_TOKEN:-}
    AWS_DEFAULT_REGION: ${AWS_DEFAULT_REGION:-us-east-1}
    OPWATCH_TRACKER_TOKEN: ${OPWATCH_TRACKER_TOKEN:-}
    MXNET_GIT_TOKEN: ${MXNET_GIT_TOKEN:-}
    OPWATCH_WEBHOOK_URL: ${OPWATCH_WEBHOOK_URL:-}
    OPWATCH_HEARTBEAT_URL: ${OPWATCH_HEARTBEAT_URL:-}
  healthcheck:
    <<: *check
    test: [CMD-SHELL, "celery --broker $$AIRFLOW__CELERY__BROKER_URL inspect ping --destination celery@$$(uname -n)"]

services:
  postgres:
    image: postgres:17.5
    restart: unless-stopped
    environment: {POSTGRES_USER: airflow, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD}"}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck: {<<: *check, test: [CMD, pg_isready, --username, airflow]}

  redis:
    image: redis:7.2.9
    restart: unless-stopped
    environment: {REDISCLI_AUTH: "${REDIS_PASSWORD}"}
    command: [redis-server, --requirepass, "${REDIS_PASSWORD}"]
    healthcheck: {<<: *check, test: [CMD-SHELL, "redis-cli ping | grep PONG"]}

  minio:
    build: {context: ., target: minio}
    image: opwatch:minio
    pull_policy: never
    restart: unless-stopped
    environment:  # never empty, since MinIO would then accept its well-known default keys
      MINIO_ROOT_USER: ${AWS_ACCESS_KEY_ID:-admin}
      MINIO_ROOT_PASSWORD: ${AWS_SECRET_ACCESS_KEY:-${ADMIN_PASSWORD}}
    ports: ["127.0.0.1:9000:9000"]
    volumes: [minio:/data]
    healthcheck: {<<: *check, test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9000/minio/health/cluster"]}

  gitea:
    image: gitea/gitea:1.25.0-rootless
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes: [gitea:/var/lib/gitea, gitea-settings:/etc/gitea]
    healthcheck: {<<: *check, test: [CMD, curl, --fail, --silent, "http://localhost:3000/api/healthz"]}

  migrate:
    <<: *airflow
    build: {context: ., target: cpu}
    restart: "no"
    command:
      - sh
      - -ec
      - |
        airflow db migrate
        airflow pools set opwatch_cpu 1 cpu-worker
        airflow pools set opwatch_gpu 1 gpu-worker
    depends_on:
      postgres: {condition: service_healthy}

  api-server:
    <<: *airflow
    environment:
      <<: *environment
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?run make .env}
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /home/opwatch/passwords.json
    command: [sh, -c, 'printf ''{"admin": "%s"}'' "$$ADMIN_PASSWORD" > passwords.json && exec airflow api-server']
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import httpx; httpx.get('http://localhost:8080/api/v2/monitor/health').raise_for_status()"]

  scheduler:
    <<: *airflow
    command: [airflow, scheduler]
    depends_on:
      api-server: {condition: service_healthy}
    healthcheck: {<<: *check, test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]}

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck: {<<: *check, test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]}

  # The workers are on one host, so they share the /tmp in which its lock lives.
  # Airflow fetches a task's log from the host name that ran it, which must outlive the container.
  cpu-worker:
    <<: *worker
    hostname: cpu-worker
    command: [airflow, celery, worker, --queues, "default,build,cpu"]
    volumes: [*settings, cpu-worker:/home/opwatch, locks:/tmp]

  # Stops `up` if the settings would never give the GPU worker a task.
  gpu-settings:
    <<: *airflow
    profiles: [gpu]
    restart: "no"
    command:
      - python
      - -c
      - |
        from opwatch import settings
        if not settings.load(settings.find()).gpu.remote:
            raise SystemExit("The GPU worker needs gpu.remote = true. Set it, or put COMPOSE_PROFILES=gpu in .env.")

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build: {context: ., target: cuda}
    image: opwatch:cuda
    hostname: gpu-worker
    command: [airflow, celery, worker, --queues, gpu]
    depends_on:
      gpu-settings: {condition: service_completed_successfully}
      migrate: {condition: service_completed_successfully}
      redis: {condition: service_healthy}
    volumes: [*settings, gpu-worker:/home/opwatch, locks:/tmp]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]}}}

volumes:
  postgres:
  minio:
  gitea:
  gitea-settings:
  cpu-worker:
  gpu-worker:
  locks:
