use std::process::ExitCode;

fn main() -> ExitCode {
    let run = || oaf_cli::main(std::env::args_os().skip(1).collect()).into();
    if !cfg!(windows) {
        return run();
    }
    // Windows gives the main thread 1 MiB of stack, and the limits on nesting assume more.
    let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(run);
    thread.map_or_else(
        |_| run(),
        |thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
    )
}
