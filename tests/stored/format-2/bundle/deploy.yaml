deploy_format: 1
name: add-claim
backend:
  kind: web
  url: http://127.0.0.1:43623/
effects:
  kind: sql
  sqlite_database: /tmp/demo/clinic.db
