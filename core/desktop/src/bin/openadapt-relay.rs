//! The relay alone, for a computer that has only the app.

fn main() -> std::process::ExitCode {
    oaf_desktop::relay::main(std::env::args_os().skip(1).collect()).into()
}
