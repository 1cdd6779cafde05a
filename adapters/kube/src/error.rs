use std::{error::Error, fmt::Display, iter::successors};

use http::StatusCode;
use kcp_core::Quoted;
use kube::client::AuthError;

/// A kubeconfig or a server URL that cannot be used. The message never quotes the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

impl ConfigError {
    pub(crate) fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }

    pub(crate) fn within(self, context: impl Display) -> Self {
        Self(format!("{context}: {self}"))
    }
}

/// Why a request or a watch failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// The server does not have the kind that is watched.
    #[error("the server does not have this kind: apply its CustomResourceDefinition")]
    NotInstalled,
    /// The server answered with a failure.
    #[error("{code}: {}", Quoted(.message))]
    Status {
        /// The HTTP status.
        code: StatusCode,
        /// The message of its `Status` object, if it sent one.
        message: String,
    },
    /// The server was not reached, or its answer was late or unreadable.
    #[error("{0}")]
    Failed(String),
}

impl RequestError {
    pub(crate) fn failed(message: impl Display) -> Self {
        Self::Failed(message.to_string())
    }

    pub(crate) fn late() -> Self {
        Self::failed("the server did not answer in time")
    }

    /// The HTTP status, if the server sent one.
    pub fn code(&self) -> Option<StatusCode> {
        match self {
            Self::NotInstalled => Some(StatusCode::NOT_FOUND),
            Self::Status { code, .. } => Some(*code),
            Self::Failed(_) => None,
        }
    }
}

impl From<kube::Error> for RequestError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Status {
                code: StatusCode::from_u16(status.code).unwrap_or(StatusCode::BAD_GATEWAY),
                message: status.message,
            },
            error => Self::Failed(cause(&error)),
        }
    }
}

/// The innermost error, which the outer ones leave out or only repeat.
pub(crate) fn cause(error: &(dyn Error + 'static)) -> String {
    let chain = || successors(Some(error), |&error| error.source());
    // kube-rs puts a credential plugin's output into these two, and that is where its token is.
    match chain().find_map(<dyn Error>::downcast_ref) {
        Some(AuthError::AuthExecRun { cmd, out }) => {
            format!("the credential plugin {} failed ({})", Quoted(cmd), out.status)
        }
        Some(AuthError::AuthExecParse(_)) => {
            "the credential plugin printed no ExecCredential".to_owned()
        }
        Some(error) => error.to_string(),
        None => chain().last().unwrap_or(error).to_string(),
    }
}
