apiVersion: v2
name: habits
version: 1.0.0
