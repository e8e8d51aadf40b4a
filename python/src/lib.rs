//! `openadapt_flow._native`: hands Python's calls to the Rust code, and decides nothing.

mod attended;
mod authoring;
mod backend;
mod branches;
mod clients;
mod effects;
mod emit;
mod encryption;
mod first_run;
mod guard;
mod host;
mod intake;
mod jit;
mod jobs;
mod no_outbound;
mod repair;
mod seals;
mod tutorial;
mod verify_run;
mod worklist;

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
        crate::branches::register(module)?;
        crate::clients::register(module)?;
        crate::backend::register(module)?;
        crate::effects::register(module)?;
        crate::emit::register(module)?;
        crate::encryption::register(module)?;
        crate::tutorial::register(module)?;
        crate::first_run::register(module)?;
        crate::guard::register(module)?;
        crate::host::register(module)?;
        crate::jit::register(module)?;
        crate::no_outbound::register(module)?;
        crate::intake::register(module)?;
        crate::jobs::register(module)?;
        crate::repair::register(module)?;
        crate::seals::register(module)?;
        crate::verify_run::register(module)?;
        crate::worklist::register(module)?;
        // Without the extra, the models are looked for elsewhere.
        let _ = offer_ocr_models(module.py());
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }

    /// Finds the package of the `ocr` extra without importing it.
    fn offer_ocr_models(py: Python<'_>) -> PyResult<()> {
        let spec = py.import("importlib.util")?.call_method1("find_spec", ("rapidocr",))?;
        let origin: std::path::PathBuf = spec.getattr("origin")?.extract()?;
        oaf_pixels::ocr::offer_models(origin.with_file_name("models"));
        Ok(())
    }
}
