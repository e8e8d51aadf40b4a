deploy_format: 1
name: task
backend:
  kind: web
  url: @APP@/
effects:
  kind: sql
  sqlite_database: @STORE@
