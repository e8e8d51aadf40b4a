verifier:
  kind: sql
  sqlite_database: ${CLINIC_DB}
  sql_query: SELECT claims.id, number, amount, note FROM claims JOIN patients ON patients.id = patient_id
effects:
  - kind: record_written
    count_new_only: true
    match: { number: { param: member }, amount: { param: amount }, note: { param: note } }
