deploy_format: 1
name: task
backend:
  kind: web
  url: http://127.0.0.1:36385/
effects:
  kind: sql
  sqlite_database: /tmp/t/fuzz1/desk0/desk.db
