use oaf_desktop::DeskError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PixelError {
    /// Names where they were looked for, and the fix.
    #[error("{0}")]
    NoModels(String),
    #[error("the OCR model {0}")]
    Model(String),
    #[error("the picture cannot be used: {0}")]
    Picture(String),
}

pub type Result<T> = std::result::Result<T, PixelError>;

impl From<PixelError> for DeskError {
    fn from(error: PixelError) -> Self {
        Self::Broken(error.to_string())
    }
}
