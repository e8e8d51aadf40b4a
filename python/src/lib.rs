//! `openadapt_flow._native`: hands Python's calls to the Rust code, and decides nothing.

mod attended;
mod authoring;
mod backend;
mod clients;
mod effects;
mod emit;
mod first_run;
mod guard;
mod host;
mod jit;
mod seals;
mod tutorial;
mod verify_run;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use pyo3::exceptions::PyKeyboardInterrupt;
    use pyo3::prelude::*;
    use std::ffi::OsString;

    /// Runs the command with `args`, which leave out the program's name, and returns its exit status.
    #[pyfunction]
    fn main(py: Python<'_>, args: Vec<OsString>) -> PyResult<u8> {
        let status = py.detach(|| oaf_cli::main(args));
        // Python saw each Ctrl-C too. The command has dealt with it, so it must not be raised again.
        match py.check_signals() {
            Err(error) if !error.is_instance_of::<PyKeyboardInterrupt>(py) => Err(error),
            _ => Ok(status),
        }
    }

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::attended::register(module)?;
        crate::authoring::register(module)?;
        crate::clients::register(module)?;
        crate::backend::register(module)?;
        crate::effects::register(module)?;
        crate::emit::register(module)?;
        crate::tutorial::register(module)?;
        crate::first_run::register(module)?;
        crate::guard::register(module)?;
        crate::host::register(module)?;
        crate::jit::register(module)?;
        crate::seals::register(module)?;
        crate::verify_run::register(module)?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
