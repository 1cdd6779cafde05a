//! Reads the manifests that `-f` names, as kubectl does: JSON or YAML, several documents, lists.
//!
//! ```
//! use kcp_formats::manifest;
//!
//! let yaml = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: colours}\n";
//! for object in manifest::parse("colours.yaml", yaml.as_bytes())? {
//!     if object.is("", "ConfigMap") {
//!         let object = object.with_default_namespace();
//!         let map: serde_json::Value = object.parse()?;
//!         assert_eq!(map["metadata"]["namespace"], "default");
//!         assert_eq!(object.cluster()?, "root");
//!     }
//! }
//! # Ok::<(), manifest::ManifestError>(())
//! ```

mod documents;
mod object;
mod slips;
mod yaml;

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use kcp_core::json::JsonBuf;
pub use object::Object;

use crate::{bad_request, text};

/// The largest file read.
pub const MAX_FILE_BYTES: usize = 256 << 20;
/// How deep maps and lists may nest in one document, which is serde_json's limit. Unoptimized, the
/// YAML parser needs the stack of a main thread for that.
pub const MAX_DEPTH: usize = 127;

const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

/// Says which file is wrong, and where known which object and field.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ManifestError(String);

impl ManifestError {
    fn new(place: impl Display, cause: impl Display) -> Self {
        // A parser's message may quote a value of any length. Its end says what was expected.
        const KEPT: usize = 512;
        let mut cause = cause.to_string();
        if cause.len() > 2 * KEPT {
            let middle =
                cause.floor_char_boundary(KEPT)..cause.ceil_char_boundary(cause.len() - KEPT);
            cause.replace_range(middle, "...");
        }
        Self(text::safe(&format!("{place}: {cause}")).into_owned())
    }
}

/// The objects in all of `paths`, in order. A path is a file, `-` for standard input, or a folder,
/// whose `.json`, `.yaml` and `.yml` files are read by name, without its subfolders.
pub fn read(paths: &[impl AsRef<Path>]) -> Result<Vec<Object>, ManifestError> {
    let mut objects = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        if path == Path::new("-") {
            objects.extend(read_stream("standard input", io::stdin().lock())?);
        } else if path.is_dir() {
            for file in list(path).map_err(|error| ManifestError::new(path.display(), error))? {
                objects.extend(read_file(&file)?);
            }
        } else {
            objects.extend(read_file(path)?);
        }
    }
    if objects.is_empty() && !paths.is_empty() {
        // A failed export leaves an empty file, and an empty answer would hide that.
        text::warn("the files given to -f hold no objects");
    }
    Ok(objects)
}

/// The objects in one file's bytes, with lists opened. `file` names it in errors.
pub fn parse(file: &str, bytes: &[u8]) -> Result<Vec<Object>, ManifestError> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(too_large(file));
    }
    let documents =
        documents::parse(bytes, usize::MAX).map_err(|cause| ManifestError::new(file, cause))?;
    object::collect(file, documents)
}

/// The one object in a request's body.
pub fn parse_one(body: &[u8]) -> crate::Result<JsonBuf> {
    const FILE: &str = "the body";
    let documents = documents::parse(body, 2).map_err(|cause| ManifestError::new(FILE, cause));
    documents.and_then(|it| object::only(FILE, it)).map_err(bad_request)
}

fn too_large(file: &str) -> ManifestError {
    let limit = MAX_FILE_BYTES >> 20;
    ManifestError::new(file, format_args!("larger than the limit of {limit} MiB; split it"))
}

fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let extension = path.extension().unwrap_or_default();
        // Hidden files are editors' locks and the `._x.yaml` that macOS leaves in archives.
        let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if EXTENSIONS.iter().any(|e| extension.eq_ignore_ascii_case(e)) && !hidden && !path.is_dir()
        {
            files.push(path);
        }
    }
    if files.is_empty() {
        return Err(io::Error::other("this folder holds no .json, .yaml or .yml file"));
    }
    files.sort();
    Ok(files)
}

fn read_file(path: &Path) -> Result<Vec<Object>, ManifestError> {
    let name = path.display().to_string();
    let file = File::open(path).map_err(|error| ManifestError::new(&name, error))?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES as u64) {
        return Err(too_large(&name));
    }
    read_stream(&name, file)
}

fn read_stream(name: &str, stream: impl Read) -> Result<Vec<Object>, ManifestError> {
    let mut bytes = Vec::new();
    let mut stream = stream.take(MAX_FILE_BYTES as u64 + 1);
    stream.read_to_end(&mut bytes).map_err(|error| ManifestError::new(name, error))?;
    parse(name, &bytes)
}
