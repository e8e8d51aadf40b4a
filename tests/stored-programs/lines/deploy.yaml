deploy_format: 1
name: induced-program
backend:
  kind: web
  url: http://127.0.0.1:44155/
effects:
  kind: sql
  sqlite_database: /tmp/t/fuzz1/counter0/app.db
