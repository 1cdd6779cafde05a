//! Who is calling: one of three users, or a service account.

use std::time::{SystemTime, UNIX_EPOCH};
use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use hmac::{Hmac, KeyInit, Mac};
use http::request::Parts;
use kcp_core::change::{Subscription, Topic};
use kcp_core::json::JsonBuf;
use kcp_core::{BoxError, ObjectKey, ObjectMeta, auth::User, lifecycle::owner_of};
use kcp_examples::files;
use kcp_handlers::{Authenticator, bearer_token};
use kcp_hyper::random_token;
use serde::{Deserialize, Serialize};
use serde_json::json;
use subtle::ConstantTimeEq;

use crate::draft::parse;
use crate::{kinds::Kind, store::Store};

pub const ADMIN: &str = "admin";

/// The audience of a token that this server takes.
pub const AUDIENCE: &str = "https://kubernetes.default.svc";

/// Whom a Workspace or a LogicalCluster was made for, unless that is the admin.
pub fn tenant_of(metadata: &ObjectMeta) -> Option<String> {
    owner_of(metadata).filter(|owner| owner != ADMIN)
}

/// A front proxy passes on only the second group.
pub fn is_admin(user: &User) -> bool {
    (user.is_in(User::MASTERS) || user.is_in(kcp_core::rbac::ADMINS)) && !user.is_confined()
}

/// What the file `tokens.json` holds.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Secrets {
    /// By the user's name.
    pub tokens: BTreeMap<String, String>,
    signing_key: String,
}

impl Secrets {
    pub fn generate() -> Result<Self> {
        let tokens = [ADMIN, "alice", "bob"].map(|name| Ok((name.to_owned(), random_token()?)));
        Ok(Self {
            tokens: tokens.into_iter().collect::<Result<_>>()?,
            signing_key: random_token()?,
        })
    }

    pub fn read(dir: &Path) -> Result<Self> {
        let path = dir.join("tokens.json");
        // The decoder's message could quote a token.
        let parse = |json: Vec<u8>| {
            serde_json::from_slice(&json).ok().context("it is damaged: delete it, for new tokens")
        };
        let secrets = fs::read(&path).map_err(Into::into).and_then(parse);
        secrets.with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn read_or_create(dir: &Path) -> Result<Self> {
        let path = dir.join("tokens.json");
        if !path.exists() {
            files::stage(&path, &serde_json::to_vec_pretty(&Self::generate()?)?)?.persist(path)?;
        }
        Self::read(dir)
    }
}

pub struct Users {
    accounts: Vec<(User, String)>,
    signer: Hmac<sha2::Sha256>,
    store: Store,
}

impl Users {
    pub fn new(secrets: &Secrets, store: Store) -> Result<Self> {
        let accounts = secrets.tokens.iter().map(|(name, token)| {
            let groups = [User::MASTERS, kcp_core::rbac::ADMINS]
                .into_iter()
                .filter(|_| name == ADMIN)
                .chain([User::AUTHENTICATED]);
            (User::new(name).with_groups(groups), token.clone())
        });
        let signer = Hmac::new_from_slice(secrets.signing_key.as_bytes())?;
        Ok(Self { accounts: accounts.collect(), signer, store })
    }

    pub fn find(&self, token: &str) -> Option<User> {
        let is_it = |own: &String| own.as_bytes().ct_eq(token.as_bytes()).into();
        let known = self.accounts.iter().find(|(_, own)| is_it(own));
        known.map(|(user, _)| user.clone()).or_else(|| self.service_account(token))
    }

    /// A JWT with kcp's claims, by which the front stage routes it to its workspace.
    pub fn sign(
        &self,
        account: &ObjectKey,
        uid: &str,
        audiences: &[&str],
        expiry: SystemTime,
    ) -> String {
        let (namespace, name) = (account.namespace().unwrap_or_default(), account.name());
        let claims = json!({
            "aud": audiences,
            "exp": seconds(expiry),
            "sub": format!("system:serviceaccount:{namespace}:{name}"),
            "kubernetes.io": {
                "clusterName": account.cluster(),
                "namespace": namespace,
                "serviceaccount": {"name": name, "uid": uid},
            },
        });
        let signed =
            [r#"{"alg":"HS256"}"#, &claims.to_string()].map(|part| BASE64.encode(part)).join(".");
        let signature = self.signer.clone().chain_update(&signed).finalize().into_bytes();
        format!("{signed}.{}", BASE64.encode(signature))
    }

    /// The account and the UID that a token of ours is for, while it is valid.
    fn verify(&self, token: &str) -> Option<(ObjectKey, String)> {
        let (signed, signature) = token.rsplit_once('.')?;
        self.signer
            .clone()
            .chain_update(signed)
            .verify_slice(&BASE64.decode(signature).ok()?)
            .ok()?;
        let claims: JsonBuf =
            serde_json::from_slice(&BASE64.decode(signed.split_once('.')?.1).ok()?).ok()?;
        let is_valid = claims["exp"].as_u64()? > seconds(SystemTime::now())
            && claims["aud"].items().any(|audience| audience == AUDIENCE);
        let (own, account) = (&claims["kubernetes.io"], &claims["kubernetes.io"]["serviceaccount"]);
        let key = ObjectKey::new(
            own["clusterName"].text().parse().ok()?,
            own["namespace"].as_str(),
            account["name"].text(),
        );
        is_valid.then(|| (key, account["uid"].text().to_owned()))
    }

    /// A token ends with its account, even if another of that name is made.
    fn service_account(&self, token: &str) -> Option<User> {
        let (key, uid) = self.verify(token)?;
        let account =
            parse(self.store.state().find(Kind::named("ServiceAccount").ok()?, &key)?).ok()?;
        let user = User::for_service_account(key.cluster().clone(), key.namespace()?, key.name());
        (account["metadata"]["uid"] == uid)
            .then(|| user.with_uid(uid).with_groups([User::AUTHENTICATED]))
    }
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}

impl Authenticator for Users {
    async fn authenticate(&self, request: &Parts) -> Result<Option<User>, BoxError> {
        self.authenticate_now(request).unwrap_or(Ok(None))
    }

    fn authenticate_now(&self, request: &Parts) -> Option<Result<Option<User>, BoxError>> {
        Some(Ok(bearer_token(&request.headers).and_then(|token| self.find(token))))
    }

    fn subscribe(&self, request: &Parts, subscription: &mut Subscription) {
        if let Some((key, _)) = bearer_token(&request.headers).and_then(|token| self.verify(token))
        {
            subscription
                .follow(self.store.deleted_accounts(), Topic::object(key.cluster(), key.name()));
        }
    }
}
