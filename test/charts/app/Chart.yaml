apiVersion: v2
name: app
description: A release whose objects and hooks are chosen by values
version: 0.1.0
