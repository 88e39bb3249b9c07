apiVersion: v2
name: hearthbeat
description: A smart-home back end with device status that you can trust
type: application
version: 0.4.0
appVersion: 0.4.0
# The first with the sleep action of lifecycle hooks on by default.
kubeVersion: ">=1.30.0-0"
