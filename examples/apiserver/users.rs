//! Who is calling.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::{middleware::Next, response::Response};
use http::{HeaderValue, StatusCode, header::WARNING, request::Parts};
use kcp_core::{BoxError, Quoted, auth::User};
use kcp_handlers::{Authenticator, Refusal, bearer_token};
use kcp_hyper::random_token;
use subtle::ConstantTimeEq;

pub const ADMINS: &str = "system:masters";

const AS_USER: &str = "impersonate-user";
const AS_GROUP: &str = "impersonate-group";

/// `admin`, `alice` and `bob`, with tokens that last as long as the process.
pub struct Users {
    accounts: Vec<(User, String)>,
    impersonation: bool,
}

impl Users {
    pub fn generate(impersonation: bool) -> anyhow::Result<Self> {
        let mut accounts = Vec::new();
        for user in [User::new("admin").with_groups([ADMINS]), User::new("alice"), User::new("bob")]
        {
            accounts.push((user.with_groups([User::AUTHENTICATED]), random_token()?));
        }
        Ok(Self { accounts, impersonation })
    }

    /// Each name and its token.
    pub fn tokens(&self) -> Vec<(&str, String)> {
        self.accounts.iter().map(|(user, token)| (user.name(), token.clone())).collect()
    }

    pub fn find(&self, token: &str) -> Option<&User> {
        let is_it = |own: &String| own.as_bytes().ct_eq(token.as_bytes()).into();
        self.accounts.iter().find(|(_, own)| is_it(own)).map(|(user, _)| user)
    }

    fn caller(&self, request: &Parts) -> Result<Option<User>, BoxError> {
        let headers = &request.headers;
        let user = bearer_token(headers).and_then(|token| self.find(token));
        match (user, headers.get(AS_USER).filter(|_| self.impersonation)) {
            (Some(user), Some(name)) if user.is_in(ADMINS) => {
                let groups =
                    headers.get_all(AS_GROUP).iter().map(|it| str::from_utf8(it.as_bytes()));
                let groups: Vec<_> = groups.collect::<Result<_, _>>()?;
                Ok(Some(User::new(str::from_utf8(name.as_bytes())?).with_groups(groups)))
            }
            (Some(user), Some(_)) => {
                let message = format!("User {} cannot impersonate others", Quoted(user.name()));
                Err(Refusal::new(StatusCode::FORBIDDEN, message).into())
            }
            (user, _) => Ok(user.cloned()),
        }
    }
}

impl Authenticator for Users {
    async fn authenticate(&self, request: &Parts) -> Result<Option<User>, BoxError> {
        self.caller(request)
    }

    fn authenticate_now(&self, request: &Parts) -> Option<Result<Option<User>, BoxError>> {
        Some(self.caller(request))
    }
}

/// `kubectl --as alice` would otherwise act as admin without a word.
pub async fn warn_of_ignored_impersonation(
    State(users): State<Arc<Users>>,
    request: Request,
    next: Next,
) -> Response {
    let ignored = !users.impersonation && request.headers().contains_key(AS_USER);
    let mut response = next.run(request).await;
    if ignored {
        let warning = r#"299 - "--as is ignored: the server runs without --allow-impersonation""#;
        response.headers_mut().append(WARNING, HeaderValue::from_static(warning));
    }
    response
}
