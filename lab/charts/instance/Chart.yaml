apiVersion: v2
name: instance
description: One tenant of a hosted web application
version: 1.0.0
