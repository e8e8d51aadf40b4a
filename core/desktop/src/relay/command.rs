//! `openadapt-flow relay`, which is also the whole of `openadapt-relay`. Flags are read by hand to keep that small.

use super::token::{Token, random};
use super::{Options, Server};
use std::error::Error;
use std::ffi::OsString;
use std::io::{Write, stderr, stdout};

const HELP: &str = "Lend this desktop to `record`, `run` or an agent on another computer (their --agent-url)

Usage: openadapt-flow relay [OPTIONS]

Both computers need the same token in OAFLOW_AGENT_TOKEN.

Options:
      --listen <IP:PORT>  Where to listen [default: 127.0.0.1:5001]
      --app <NAME>        Lend only this program's windows; may be repeated
      --allow-plain       Let another computer connect without TLS
      --new-token         Print a new token, and exit
  -h, --help              Print help";

/// Serves until the process is ended. `args` leaves out the program's name; the result is an exit status.
pub fn main(args: Vec<OsString>) -> u8 {
    match run(args) {
        Ok(text) => writeln!(stdout(), "{text}").map_or(2, |()| 0),
        Err(why) => {
            let _ = writeln!(stderr(), "relay REFUSED: {}.", why.to_string().trim_end_matches('.'));
            2
        }
    }
}

fn run(args: Vec<OsString>) -> Result<String, Box<dyn Error>> {
    let mut options = Options::default();
    let mut args = args.iter().map(|arg| arg.to_string_lossy().into_owned());
    while let Some(arg) = args.next() {
        let (flag, attached) = arg.split_once('=').map_or((&*arg, None), |(flag, value)| (flag, Some(value)));
        let mut value = || {
            let value = attached.map(str::to_owned).or_else(|| args.next());
            value
                .filter(|value| !value.is_empty() && !value.starts_with("--"))
                .ok_or(format!("{flag} needs a value"))
        };
        match flag {
            "--listen" => {
                options.listen =
                    value()?.parse().map_err(|_| "--listen takes IP:PORT, such as 0.0.0.0:5001")?
            }
            "--app" => options.apps.push(value()?),
            "--allow-plain" if attached.is_none() => options.allow_plain = true,
            "--new-token" => return Ok(random()?.map(|byte| format!("{byte:02x}")).concat()),
            "-h" | "--help" => return Ok(HELP.to_owned()),
            // What was given is not repeated, since it may be the token.
            _ => {
                return Err(
                    "it takes --listen, --app, --allow-plain, and its token from OAFLOW_AGENT_TOKEN".into()
                );
            }
        }
    }
    let server = Server::bind(options, Token::from_env()?)?;
    // Whoever sits here can fix a missing display or permission; the driver cannot.
    drop(crate::local()?);
    let tell = |line: &str| _ = writeln!(stdout(), "{line}");
    tell(&format!("Relay listening on {}", server.address()));
    server.serve(crate::local, tell)
}
