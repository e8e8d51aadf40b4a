//! A backend object written in Python, for `Recorder` and `Replayer`. It is called on the caller's own thread.

use openadapt_flow::backend::{Act, Backend, Done, Locator, Settling};
use openadapt_flow::{ErrorKind, Record};
use pyo3::exceptions::{PyException, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use std::path::PathBuf;
use std::time::Duration;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<BackendRecorder>()?;
    module.add_function(wrap_pyfunction!(draft_deployment, module)?)
}

pub struct PythonBackend {
    object: Py<PyAny>,
    /// What its latest required call raised, or an interrupt from any call.
    raised: Option<PyErr>,
    interrupted: bool,
}

impl PythonBackend {
    pub fn new(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        for name in ["viewport", "screenshot", "click", "type_text", "press", "scroll"] {
            if !object.hasattr(name)? {
                return Err(PyTypeError::new_err(format!("a backend needs `{name}`, and this one has none")));
            }
        }
        Ok(Self { object: object.clone().unbind(), raised: None, interrupted: false })
    }

    /// Raises the Ctrl-C or exit that ended a run. Any other exception is in the run's report.
    pub fn raised(&mut self) -> PyResult<()> {
        self.raised.take().filter(|_| self.interrupted).map_or(Ok(()), Err)
    }

    fn call<T>(&mut self, call: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> Done<T> {
        if self.interrupted {
            return Err("the run was interrupted".to_owned());
        }
        Python::attach(|py| {
            py.check_signals().and_then(|()| call(self.object.bind(py))).map_err(|error| {
                let why = format!("the backend raised {error}");
                self.interrupted = !error.is_instance_of::<PyException>(py);
                self.raised = Some(error);
                why
            })
        })
    }
}

impl Backend for PythonBackend {
    fn viewport(&mut self) -> Done<[u32; 2]> {
        self.call(|it| it.getattr("viewport")?.extract())
    }

    fn screenshot(&mut self) -> Done<Vec<u8>> {
        self.call(|it| Ok(it.call_method0("screenshot")?.extract::<std::borrow::Cow<[u8]>>()?.into_owned()))
    }

    fn click(&mut self, [x, y]: [i64; 2], double: bool) -> Done {
        self.call(|it| {
            let keywords = PyDict::new(it.py());
            if double {
                keywords.set_item("double", true)?;
            }
            it.call_method("click", (x, y), Some(&keywords)).map(drop)
        })
    }

    fn type_text(&mut self, text: &str) -> Done {
        self.call(|it| it.call_method1("type_text", (text,)).map(drop))
    }

    fn press(&mut self, key: &str) -> Done {
        self.call(|it| it.call_method1("press", (key,)).map(drop))
    }

    fn scroll(&mut self, [dx, dy]: [i32; 2]) -> Done {
        self.call(|it| it.call_method1("scroll", (dx, dy)).map(drop))
    }

    fn identity_at(&mut self, [x, y]: [i64; 2]) -> Option<String> {
        let text: String = self.call(|it| it.call_method1("structured_text_at", (x, y))?.extract()).ok()?;
        Some(text).filter(|text| !text.trim().is_empty())
    }

    fn locator_at(&mut self, [x, y]: [i64; 2]) -> Option<Locator> {
        let locator = self.call(|it| {
            let found = it.call_method1("structural_locator_at", (x, y))?;
            let part = |name: &str| found.getattr(name).or_else(|_| found.get_item(name));
            let text = |name| part(name).and_then(|text| text.extract()).unwrap_or_default();
            let frame_path = part("frame_path").and_then(|path| path.extract()).unwrap_or_default();
            Ok(Locator { selector: text("selector"), role: text("role"), name: text("name"), frame_path })
        });
        locator.ok().filter(|locator| *locator != Locator::default())
    }

    fn locate(&mut self, locator: &Locator) -> Option<[i64; 2]> {
        let point = self.call(|it| {
            let locate = it.getattr("locate_structural")?;
            let class = it.py().import("openadapt_flow.ir")?.getattr("StructuralLocator")?;
            let locator =
                class.call_method1("model_validate_json", (serde_json::json!(locator).to_string(),))?;
            let handle = locate.call1((locator,))?;
            if handle.is_instance_of::<PyTuple>() { handle } else { handle.getattr("point")? }
                .extract::<[f64; 2]>()
        });
        point.ok().map(|point| point.map(|coordinate| coordinate.round() as i64))
    }

    fn value_at(&mut self, [x, y]: [i64; 2]) -> Option<String> {
        self.call(|it| it.call_method1("text_value_at", (x, y))?.extract()).ok()
    }

    fn url(&mut self) -> Option<String> {
        self.call(|it| it.getattr("url")?.extract()).ok()
    }
}

#[pyclass(module = "openadapt_flow._native")]
struct BackendRecorder {
    recorder: openadapt_flow::backend::BackendRecorder,
    backend: PythonBackend,
    reader: Option<Py<PyAny>>,
}

#[pymethods]
impl BackendRecorder {
    #[new]
    fn new(
        backend: &Bound<'_, PyAny>,
        out_dir: PathBuf,
        app_url: Option<String>,
        reader: Option<Py<PyAny>>,
        interval_s: f64,
        stable_frames: usize,
        timeout_s: f64,
    ) -> PyResult<Self> {
        let seconds = |value| {
            Duration::try_from_secs_f64(value)
                .map_err(|_| PyValueError::new_err("a time to settle must be zero or more seconds"))
        };
        let mut settling = Settling::default();
        (settling.interval, settling.frames, settling.limit) =
            (seconds(interval_s)?, stable_frames, seconds(timeout_s)?);
        let backend = PythonBackend::new(backend)?;
        Ok(Self {
            recorder: openadapt_flow::backend::BackendRecorder::new(out_dir, app_url, settling)
                .map_err(to_python)?,
            backend,
            reader,
        })
    }

    fn click(&mut self, py: Python<'_>, x: f64, y: f64, double: bool) -> PyResult<()> {
        self.act(py, &Act::Click { point: [x as i64, y as i64], double })
    }

    fn type_text(&mut self, py: Python<'_>, text: String, param: Option<String>) -> PyResult<()> {
        self.act(py, &Act::Type { text, param })
    }

    fn press(&mut self, py: Python<'_>, key: String) -> PyResult<()> {
        self.act(py, &Act::Press(key))
    }

    fn scroll(&mut self, py: Python<'_>, dx: f64, dy: f64) -> PyResult<()> {
        self.act(py, &Act::Scroll([dx as i32, dy as i32]))
    }

    fn finish(&mut self) -> PyResult<PathBuf> {
        self.recorder.finish(&mut self.backend).map_err(to_python)
    }

    #[getter]
    fn event_count(&self) -> usize {
        self.recorder.event_count()
    }
}

impl BackendRecorder {
    fn act(&mut self, py: Python<'_>, act: &Act) -> PyResult<()> {
        let Self { recorder, backend, reader } = self;
        let mut unread = None;
        let mut records = || {
            Python::attach(|py| read(reader.as_ref()?.bind(py)).map_err(|error| unread = Some(error)).ok()?)
        };
        let done = py.detach(|| recorder.act(backend, act, &mut records));
        backend.raised()?;
        backend.interrupted = false;
        done.map_err(to_python).and(unread.map_or(Ok(()), Err))
    }
}

fn read(reader: &Bound<'_, PyAny>) -> PyResult<Option<Vec<Record>>> {
    let (py, records) = (reader.py(), reader.call0()?);
    let keywords = PyDict::new(py);
    keywords.set_item("default", py.import("builtins")?.getattr("str")?)?;
    let json: String = py.import("json")?.call_method("dumps", (records,), Some(&keywords))?.extract()?;
    serde_json::from_str(&json)
        .map_err(|_| PyTypeError::new_err("system_of_record_reader must return a list of dicts"))
}

#[pyfunction]
fn draft_deployment(bundle: PathBuf, out: PathBuf) -> PyResult<()> {
    openadapt_flow::draft_deployment(bundle, out).map_err(to_python)
}

fn to_python(error: openadapt_flow::Error) -> PyErr {
    match error.kind() {
        ErrorKind::Invalid => PyValueError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}
