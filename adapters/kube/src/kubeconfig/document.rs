//! Kubeconfig files as plain data. kube-rs decodes a file whole, and so fails on entries that
//! kubectl never looks at; its errors also quote the lines around a fault.

use std::path::{Path, PathBuf};
use std::{fmt::Display, fs::File, io, io::Read};

use base64::{Engine, engine::general_purpose::STANDARD};
use kcp_core::Quoted;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_saphyr::DuplicateKeyPolicy;

use crate::ConfigError;

const MAX_FILE_BYTES: usize = 64 << 20;

/// In order of precedence.
pub(super) struct Documents(Vec<(PathBuf, Value)>);

impl Documents {
    pub(super) fn read(files: &[PathBuf]) -> Result<Self, ConfigError> {
        let mut documents = Vec::new();
        for file in files {
            let parsed = read(file).map_err(ConfigError::new).and_then(|bytes| parse(&bytes));
            let parsed = parsed.map_err(|error| match files {
                [_] => error,
                _ => error.within(file.display()),
            })?;
            documents.extend(parsed.into_iter().map(|document| (file.clone(), document)));
        }
        Ok(Self(documents))
    }

    pub(super) fn current_context(&self) -> Option<&str> {
        let names = self.0.iter().filter_map(|(_, document)| document["current-context"].as_str());
        names.into_iter().find(|name| !name.is_empty())
    }

    /// The first `context`, `cluster` or `user` of that name.
    pub(super) fn find(&self, section: &str, name: &str) -> Option<Entry<'_>> {
        self.0.iter().find_map(|(file, document)| {
            let mut entries = document[format!("{section}s")].as_array()?.iter();
            let entry = entries.find(|entry| entry["name"].as_str().unwrap_or_default() == name)?;
            let mut fields = entry[section].as_object().cloned().unwrap_or_default();
            fields.retain(is_set);
            if let Some(Value::Object(exec)) = fields.get_mut("exec") {
                exec.retain(is_set);
            }
            Some(Entry { file, label: format!("{section} {}", Quoted(name)), fields })
        })
    }
}

fn is_set(_: &String, value: &mut Value) -> bool {
    !value.is_null() && value != ""
}

fn read(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(file)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    match bytes.len() > MAX_FILE_BYTES {
        true => Err(io::Error::other(format!("it is over {} MiB", MAX_FILE_BYTES >> 20))),
        false => Ok(bytes),
    }
}

fn parse(bytes: &[u8]) -> Result<Vec<Value>, ConfigError> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let options = serde_saphyr::options! {
        with_snippet: false,
        emit_comments: false,
        strict_booleans: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
    };
    // Even without a snippet, the parser's message may repeat a word of the file.
    let documents: Vec<Value> =
        serde_saphyr::from_multiple_with_options(&text, options).map_err(|error| {
            let at = error.location().map(|at| (at.line(), at.column()));
            let at = at.map(|(line, column)| format!(" at line {line}, column {column}"));
            ConfigError::new(format!("it is not valid YAML{}", at.unwrap_or_default()))
        })?;
    match documents.iter().all(|document| document.is_object() || document.is_null()) {
        true => Ok(documents),
        false => Err(ConfigError::new("it is not a map of clusters, users and contexts")),
    }
}

/// A context, a cluster or a user, without the fields that are `""` or null.
pub(super) struct Entry<'a> {
    file: &'a Path,
    label: String,
    pub(super) fields: Map<String, Value>,
}

impl Entry<'_> {
    pub(super) fn file(&self) -> &Path {
        self.file
    }

    pub(super) fn error(&self, field: impl Display, fault: impl Display) -> ConfigError {
        ConfigError::new(format!("the {field} of {} {fault}", self.label))
    }

    pub(super) fn text(&self, field: &str) -> Result<Option<&str>, ConfigError> {
        let value = self.fields.get(field);
        value
            .map(|value| value.as_str().ok_or_else(|| self.error(field, "is not text")))
            .transpose()
    }

    /// A relative path starts at the folder of the file that holds it.
    pub(super) fn resolve(&self, path: &str) -> PathBuf {
        self.file.parent().unwrap_or(self.file).join(path)
    }

    /// What is in the file that `field` names.
    pub(super) fn content(&self, field: &str) -> Result<Option<Vec<u8>>, ConfigError> {
        let content = |path| {
            read(&self.resolve(path)).map_err(|error| {
                // People paste keys and tokens where a path belongs, so the value is not shown.
                self.error(field, format!("names a file that cannot be read: {error}"))
            })
        };
        self.text(field)?.map(content).transpose()
    }

    /// What `<field>-data` holds, or else the file that `field` names.
    pub(super) fn data(&self, field: &str) -> Result<Option<Vec<u8>>, ConfigError> {
        let inline = format!("{field}-data");
        let Some(text) = self.text(&inline)? else { return self.content(field) };
        let bytes = STANDARD.decode(text.split_whitespace().collect::<String>());
        bytes.map(Some).map_err(|_| self.error(inline, "is not base 64"))
    }

    /// `fields` as one of kube-rs's types.
    pub(super) fn decode<T: DeserializeOwned>(&self, fields: &Value) -> Result<T, ConfigError> {
        serde_path_to_error::deserialize(fields)
            .map_err(|error| self.error(error.path(), "is incomplete or has the wrong type"))
    }
}
