# One machine for a team: S3, MLflow on PostgreSQL, and the web page. docs/deploy.md says what goes in .env.
name: pacflow

x-s3: &s3
  AWS_ACCESS_KEY_ID: pacflow
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?choose S3_SECRET}
  AWS_DEFAULT_REGION: us-east-1
  AWS_ENDPOINT_URL: http://s3:8333

x-pacflow: &pacflow
  image: ${PACFLOW_IMAGE:-pacflow:0.1.0}
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  tmpfs: ["/tmp:exec,mode=1777"]

services:
  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: server -dir=/data -s3 -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0
    environment: *s3
    volumes: [s3:/data]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://s3:8333/healthz"]
      interval: 5s
      retries: 30

  buckets:
    <<: *pacflow
    restart: "no"
    command:
      - python3
      - -c
      - |
        import boto3
        s3 = boto3.client("s3")
        for name in {"pacflow", "mlflow"} - {bucket["Name"] for bucket in s3.list_buckets().get("Buckets", [])}:
            s3.create_bucket(Bucket=name)
    environment: *s3
    depends_on:
      s3: {condition: service_healthy}

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?choose DATABASE_PASSWORD}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 5s
      retries: 30

  mlflow:
    <<: *pacflow
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 2 --artifacts-destination s3://mlflow
      --backend-store-uri postgresql://mlflow@database/mlflow
      --allowed-hosts mlflow:5000,localhost:5000,127.0.0.1:5000
    environment:
      <<: *s3
      PGPASSWORD: ${DATABASE_PASSWORD}
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]  # it asks for no password
    depends_on:
      buckets: {condition: service_completed_successfully}
      database: {condition: service_healthy}

  page:
    <<: *pacflow
    command: pacflow ui --bind 0.0.0.0 --port 8080 --data /images --allow-host ${PAGE_HOST:-localhost}
    environment:
      <<: *s3
      MLFLOW_TRACKING_URI: http://mlflow:5000
      PACFLOW_HOME: /state
      PACFLOW_MLFLOW_URL: http://localhost:5000
      PACFLOW_STORE: s3://pacflow/store
      PACFLOW_UI_TOKEN: ${PACFLOW_UI_TOKEN:?choose PACFLOW_UI_TOKEN}
      PACFLOW_WEBHOOK: ${PACFLOW_WEBHOOK:-}
    volumes:
      - ${IMAGES:?name the folder of your images in IMAGES}:/images:ro
      - state:/state
    ports: ["${PAGE_ADDRESS:-127.0.0.1}:8080:8080"]
    init: true
    shm_size: 4g
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]
    depends_on: [mlflow]

volumes:
  s3:
  database:
  state:
