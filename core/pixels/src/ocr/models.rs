//! Finds, loads and runs the two models.

use crate::{PixelError, Result};
use rten::{ModelOptions, ValueView, op_registry};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

pub const FOLDER_VARIABLE: &str = "OPENADAPT_FLOW_OCR_MODELS";
const DETECTOR: &str = "PP-OCRv6_det_small.onnx";
const RECOGNIZER: &str = "PP-OCRv6_rec_small.onnx";

static OFFERED: OnceLock<PathBuf> = OnceLock::new();
static LOADED: Mutex<Vec<Arc<Model>>> = Mutex::new(Vec::new());

/// Names the last place to look. The Python package gives the folder of its `ocr` extra.
pub fn offer_models(folder: PathBuf) {
    OFFERED.get_or_init(|| folder);
}

/// A folder that was named is the only place looked in, so that a typo does not bring in other models.
pub(super) fn locate(given: Option<&Path>) -> Result<PathBuf> {
    let from_env = || std::env::var_os(FOLDER_VARIABLE).filter(|value| !value.is_empty()).map(PathBuf::from);
    let named = given.map(Path::to_owned).or_else(from_env);
    let usual = std::env::home_dir().map(|home| home.join(".openadapt").join("ocr"));
    let places: Vec<_> = match &named {
        Some(folder) => vec![folder],
        None => usual.iter().chain(OFFERED.get()).collect(),
    };
    let has_both = |folder: &&PathBuf| [DETECTOR, RECOGNIZER].iter().all(|name| folder.join(name).is_file());
    places.into_iter().find(has_both).cloned().ok_or_else(|| {
        let fix = match named {
            Some(folder) => format!("they are not in {}. Name the folder that has", folder.display()),
            None => format!(
                "they are not installed. Install this package with its `ocr` extra, or set {FOLDER_VARIABLE} to a \
                 folder (by default ~/.openadapt/ocr) that has"
            ),
        };
        PixelError::NoModels(format!("reading text from pixels needs the OCR models, and {fix} {DETECTOR} and {RECOGNIZER}"))
    })
}

pub(super) fn detector(folder: Option<&Path>) -> Result<Arc<Model>> {
    load(locate(folder)?.join(DETECTOR))
}

pub(super) fn recognizer(folder: Option<&Path>) -> Result<Arc<Model>> {
    load(locate(folder)?.join(RECOGNIZER))
}

fn load(path: PathBuf) -> Result<Arc<Model>> {
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(model) = loaded.iter().find(|model| model.path == path) {
        return Ok(Arc::clone(model));
    }
    // Naming the operators keeps all the others out of the binary.
    #[rustfmt::skip]
    let operators = op_registry!(
        Add, AveragePool, BatchNormalization, Concat, Conv, ConvTranspose, Div, Erf, GlobalAveragePool, HardSigmoid,
        Identity, MatMul, MaxPool, Mul, Pow, ReduceMean, Relu, Reshape, Resize, Shape, Sigmoid, Slice, Softmax, Sqrt,
        Squeeze, Sub, Transpose, Unsqueeze
    );
    let graph = ModelOptions::with_ops(operators).prepack_weights(true).load_file(&path);
    let graph = graph.map_err(|error| unusable(&path, error))?;
    let listed = graph.metadata().get("character").unwrap_or_default().lines();
    let alphabet =
        listed.map(|line| line.chars().next().unwrap_or(char::REPLACEMENT_CHARACTER)).chain([' ']).collect();
    let model = Arc::new(Model { path, graph, alphabet });
    loaded.push(Arc::clone(&model));
    Ok(model)
}

fn unusable(path: &Path, cause: impl std::fmt::Display) -> PixelError {
    PixelError::Model(format!("{} cannot be used ({cause}). Install it again", path.display()))
}

pub(super) struct Model {
    path: PathBuf,
    graph: rten::Model,
    /// The recognizer's classes, after the blank.
    pub alphabet: Vec<char>,
}

impl Model {
    /// `fits` says whether the output has the shape that the caller goes on to index.
    pub fn run<const N: usize>(&self, input: &Input, fits: impl Fn([usize; N]) -> bool) -> Result<Vec<f32>> {
        let view =
            ValueView::from_shape(input.shape, &input.values).map_err(|error| unusable(&self.path, error))?;
        let output = self.graph.run_one(view.into(), None).map_err(|error| unusable(&self.path, error))?;
        match output.into_shape_vec::<f32, N>() {
            Ok((shape, values)) if fits(shape) => Ok(values),
            _ => Err(unusable(&self.path, "it is another model")),
        }
    }
}

/// Pictures as both models take them: planes of blue, green and red, from -1 to 1.
pub(super) struct Input {
    shape: [usize; 4],
    values: Vec<f32>,
}

impl Input {
    pub fn new(count: usize, width: usize, height: usize) -> Self {
        Self { shape: [count, 3, height, width], values: vec![0.0; count * 3 * height * width] }
    }

    /// Fills a slot of picture `index` from the top left, and repeats the last column and row to the slot's end.
    pub fn draw(&mut self, index: usize, [left, top, wide, high]: [usize; 4], picture: &oaf_desktop::Frame) {
        let [_, _, height, width] = self.shape;
        let rows: Vec<_> = picture.rgb.as_chunks::<3>().0.chunks(picture.rect.width as usize).collect();
        for (plane, values) in self.values.chunks_mut(width * height).skip(index * 3).take(3).enumerate() {
            for (y, to) in values.chunks_mut(width).skip(top).take(high).enumerate() {
                let from = rows[y.min(rows.len() - 1)];
                for (x, to) in to[left..left + wide].iter_mut().enumerate() {
                    *to = f32::from(from[x.min(from.len() - 1)][2 - plane]) / 127.5 - 1.0;
                }
            }
        }
    }
}
