deploy_format: 1
name: task
backend:
  kind: linux
effects:
  kind: sql
  sqlite_database: /tmp/t/fuzz1/clinic1/clinic.db
