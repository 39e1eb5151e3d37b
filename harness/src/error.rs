//! Reasons why the harness could not do its job. A divergence is not one of them.

use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// The result of a step that can fail for reasons other than a divergence.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job could not be done.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The operating system's reason.
        source: std::io::Error,
    },
    /// Any other cause, in words for the user.
    #[error("{0}")]
    Message(String),
}

impl Error {
    /// An error with the given text.
    pub fn new(message: impl std::fmt::Display) -> Self {
        Self::Message(message.to_string())
    }

    /// Attaches `path` to an I/O error, for use with `map_err`.
    pub fn io(path: impl AsRef<Path>) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io { path: path.as_ref().to_owned(), source }
    }

    /// An error that names the file and line, and underlines the bytes `span` of its `text`.
    pub fn at(path: &Path, text: &str, span: Range<usize>, message: &str) -> Self {
        let name = path.to_string_lossy();
        let snippet =
            Snippet::source(text).path(&*name).annotation(AnnotationKind::Primary.span(span));
        let report = [Level::ERROR.no_name().primary_title(message).element(snippet)];
        Self::Message(Renderer::plain().render(&report))
    }

    /// An error in the TOML file at `path`.
    pub fn toml(path: &Path, text: &str, error: &toml::de::Error) -> Self {
        Self::at(path, text, error.span().unwrap_or_default(), error.message())
    }
}
