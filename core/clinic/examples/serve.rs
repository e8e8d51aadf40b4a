//! `serve DB PORT` prints the clinic's URL and serves it until the process is ended.
//!
//! Post a fault's name to `/_fault` to switch it on, and anything to `/_reset` to start over.

use oaf_clinic::Clinic;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [db, port] = args.as_slice() else {
        return Err("usage: serve DB PORT (0 takes any free port)".into());
    };
    let clinic = Clinic::start(db.as_ref(), port.parse()?)?;
    println!("{}", clinic.url());
    loop {
        std::thread::park();
    }
}
