apiVersion: v2
name: stateful
description: A web application with a database, with the habits of widely used public charts
version: 1.0.0
