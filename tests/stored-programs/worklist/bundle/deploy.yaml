deploy_format: 1
name: task
backend:
  kind: web
  url: http://127.0.0.1:38735/
effects:
  kind: sql
  sqlite_database: /tmp/t/fuzz1/clinic0/clinic.db
