apiVersion: v2
name: pacflow
description: Registers pacflow's pipelines and schedules with an existing Kubeflow Pipelines
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
