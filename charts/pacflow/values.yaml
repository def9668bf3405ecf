# Install into the namespace in which the pipelines run. docs/deploy.md walks through it.

# Built from docker/Dockerfile. With a version tag or a digest; "latest" is refused.
image: pacflow:0.1.0
# An existing Secret for the image's registry.
pullSecret: ""

# Where shards, checkpoints and results are kept. The bucket must exist. Empty means s3://mlpipeline/pacflow, or in a
# profile s3://mlpipeline/private-artifacts/PROFILE/pacflow, since its keys open nothing else in Kubeflow's own store.
store: ""
s3:
  # Empty for AWS itself. The default is the store that comes with Kubeflow Pipelines.
  endpoint: http://seaweedfs.kubeflow.svc.cluster.local:8333
  region: us-east-1

# An existing Secret. Each key is optional: AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN, HF_TOKEN,
# MLFLOW_TRACKING_USERNAME, MLFLOW_TRACKING_PASSWORD, MLFLOW_TRACKING_TOKEN and PACFLOW_WEBHOOK.
existingSecret: pacflow

# For the chart's own pods, such as the annotation that gives them a cloud role.
serviceAccountAnnotations: {}

kubeflow:
  host: http://ml-pipeline.kubeflow.svc.cluster.local:8888
  # Where people open Kubeflow; only for links.
  url: ""
  # Whether this namespace is a profile of a multi-user installation.
  multiUser: false
  # The account that runs the steps. Empty means default-editor in a profile, and otherwise pipeline-runner.
  runnerServiceAccount: ""

mlflow:
  # The team's server. Not used if install is true.
  uri: http://mlflow.mlflow.svc.cluster.local:5000
  # Where people open MLflow; only for links.
  url: ""
  # A server of its own, which asks for no password and admits only this namespace.
  install: false
  # Empty means "mlflow", beside the default store.
  artifacts: ""
  # An existing Secret whose key "uri" names a PostgreSQL database. Without one, SQLite on a volume that outlives the
  # release.
  databaseSecret: ""
  storage: 5Gi
  # Further host names, with their ports, by which it is reached.
  allowedHosts: []

# What the steps ask of the cluster. docs/deploy.md lists every key.
cluster:
  gpus: 1
  nodes: 1

# By the model's name: a five-field crontab line (in UTC), and any settings.
#   animals:
#     cron: "0 2 * * *"
#     data: {source: s3://images/photos, labeled: s3://images/labeled, unlabeled: s3://images/incoming}
schedules: {}

ui:
  install: false
  # An existing Secret whose key "token" is the page's password.
  tokenSecret: pacflow-ui
  # The s3:// prefixes that the page may read.
  dataRoots: []
  ingress:
    enabled: false
    host: pacflow.example.com
    className: ""
    tlsSecret: ""

test:
  # Whether "helm test" asks for a GPU, and checks it.
  gpu: false
  # Whether it also sends a short pipeline through the cluster. Give "helm test" a --timeout of 30m.
  run: false
