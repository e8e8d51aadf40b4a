//! Prints what a record source holds, one JSON object a line.
//!
//!     cargo run -p oaf-records --example read -- sqlite:app.db
//!     cargo run -p oaf-records --example read -- '{"kind": "export", "root": "claims.csv"}'

use oaf_model::Params;
use std::process::ExitCode;

fn print(source: &str) -> Result<(), Box<dyn std::error::Error>> {
    let config = match oaf_records::shorthand(source) {
        Some(config) => config?,
        None => serde_json::from_str(source)?,
    };
    for table in oaf_records::open(&config)?.read(&[], true, &Params::new())?.everything {
        println!("# {} ({} records, key {:?})", table.name, table.rows.len(), table.key);
        table.records().for_each(|record| println!("{}", serde_json::json!(record)));
    }
    Ok(())
}

fn main() -> ExitCode {
    match print(&std::env::args().nth(1).unwrap_or_default()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
