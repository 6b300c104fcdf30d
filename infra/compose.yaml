# Airflow, MLflow, PostgreSQL and a Spark cluster around one project folder. docs/operations.md says how to start it.
name: prowess

x-prowess: &prowess
  image: prowess
  pull_policy: never
  restart: unless-stopped

x-project: &project
  type: bind
  source: ${PROWESS_PROJECT:?the absolute path of the project folder}
  target: /project

x-airflow: &airflow
  <<: *prowess
  volumes: [*project, "airflow:/home/prowess/airflow"]
  environment:
    AIRFLOW__API__BASE_URL: http://127.0.0.1:8080
    AIRFLOW__API__SECRET_KEY: ${AIRFLOW_SECRET:?a long random string}
    AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_SECRET:?a long random string}
    AIRFLOW__CORE__DAGS_FOLDER: /opt/prowess/dags
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://airflow:8080/execution/
    AIRFLOW__CORE__LOAD_EXAMPLES: "False"
    AIRFLOW__CORE__PARALLELISM: "3"
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /home/prowess/airflow/password.json
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://prowess:${POSTGRES_PASSWORD:?letters and digits}@postgres/airflow
    AIRFLOW_PASSWORD: ${AIRFLOW_PASSWORD:?the password of Airflow's user admin}
  depends_on:
    set-up: { condition: service_completed_successfully }

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: prowess
      POSTGRES_DB: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?letters and digits}
    configs:
      - { source: databases, target: /docker-entrypoint-initdb.d/databases.sql }
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=prowess]
      interval: 5s
      retries: 20

  mlflow:
    <<: *prowess
    command: [mlflow, server, --host=0.0.0.0, --port=5001, --artifacts-destination=/home/prowess/artifacts]
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://prowess:${POSTGRES_PASSWORD:?letters and digits}@postgres/mlflow
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5001,127.0.0.1:5001,localhost:5001
    volumes: ["artifacts:/home/prowess/artifacts"]
    ports: ["127.0.0.1:5001:5001"]
    depends_on:
      postgres: { condition: service_healthy }

  spark:
    <<: *prowess
    command: [spark-class, org.apache.spark.deploy.master.Master, --host, spark]

  spark-worker:
    <<: *prowess
    command: [spark-class, org.apache.spark.deploy.worker.Worker, --work-dir, /tmp/spark, "spark://spark:7077"]
    volumes: [*project]
    deploy: { replicas: 2 }
    depends_on: [spark]

  set-up:
    <<: *airflow
    build:
      context: ..
      dockerfile: infra/Dockerfile
      args: { UID: "${PROWESS_UID:-1000}" }
    pull_policy: build
    restart: "no"
    command:
      - sh
      - -ec
      - |
        umask 077
        python -c 'import json, os; print(json.dumps({"admin": os.environ["AIRFLOW_PASSWORD"]}))' > airflow/password.json
        airflow db migrate
        airflow pools set gpus 1 "Training, one job at a time"
    depends_on:
      postgres: { condition: service_healthy }

  airflow:
    <<: *airflow
    command: [airflow, api-server]
    ports: ["127.0.0.1:8080:8080"]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]

  # The scheduler runs the tasks, so it is the service that gets the GPU.
  scheduler: &scheduler
    <<: *airflow
    profiles: [cpu]
    command: [airflow, scheduler, --skip-serve-logs]

  scheduler-gpu:
    <<: *scheduler
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

configs:
  databases:
    content: create database mlflow;

volumes:
  airflow:
  artifacts:
  postgres:
