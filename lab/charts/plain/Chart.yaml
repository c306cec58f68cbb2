apiVersion: v2
name: plain
description: Renders the manifests in its values, so that a test needs no repository of its own
version: 1.0.0
