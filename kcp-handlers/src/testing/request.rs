use std::{fmt, sync::Arc};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use http::header::{AUTHORIZATION, COOKIE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri};
use kcp_core::testing::{ApiRequest, api_request_for, tree_path};
use kcp_core::{ClusterName, RequestedCluster, WorkspacePath};
use kcp_core::{auth::User, home::HomeScheme};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};

use crate::bearer_token;
use crate::front::CLUSTER_HEADER;

/// Is in every credential that a generated caller sends.
pub(super) const SECRET: &str = "s3cret";
/// Is in every identity that a generated caller claims without right.
pub(super) const SPOOFED: &str = "spoofed";

/// A generated request, with what its sender meant by it.
#[derive(Clone, PartialEq, Eq)]
pub struct TestRequest {
    pub(super) method: Method,
    pub(super) uri: Uri,
    pub(super) headers: HeaderMap,
    pub(super) names: Names,
    user: Option<User>,
}

/// The workspace that a request names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Names {
    Cluster(RequestedCluster),
    Nothing,
    /// Something that is no valid path.
    Nonsense,
}

impl TestRequest {
    /// The method.
    pub fn method(&self) -> &Method {
        &self.method
    }

    /// The URI.
    pub fn uri(&self) -> &Uri {
        &self.uri
    }

    /// The headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// The workspace or wildcard that it names in its path, header or token, if it validly names one.
    pub fn cluster(&self) -> Option<&RequestedCluster> {
        match &self.names {
            Names::Cluster(cluster) => Some(cluster),
            Names::Nothing | Names::Nonsense => None,
        }
    }

    /// Whom its credentials prove it to come from.
    pub fn user(&self) -> Option<User> {
        self.user.clone()
    }

    /// The request, with an empty body.
    pub fn to_http<B: Default>(&self) -> Request<B> {
        let mut request = Request::default();
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = self.uri.clone();
        *request.headers_mut() = self.headers.clone();
        request
    }
}

/// Prints the made-up credentials too: they are part of the case.
impl fmt::Debug for TestRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.uri)?;
        self.headers.iter().try_for_each(|(name, value)| {
            write!(f, "\n  {name}: {}", value.as_bytes().escape_ascii())
        })
    }
}

/// Who sends the generated requests, and for what.
#[derive(Clone, Debug, Default)]
pub(super) struct Cast {
    /// With none, they are alice and bob.
    pub(super) users: Vec<User>,
    pub(super) resources: Vec<(String, String)>,
    pub(super) homes: HomeScheme,
}

impl Cast {
    pub(super) fn users(&self) -> Vec<User> {
        if self.users.is_empty() {
            ["alice", "bob"].map(User::new).into()
        } else {
            self.users.clone()
        }
    }

    /// Each user's name and home.
    pub(super) fn homes(&self) -> Vec<(String, WorkspacePath)> {
        let home = |user: &User| Some((user.name().into(), self.homes.home_of(user.name()).ok()?));
        self.users().iter().filter_map(home).collect()
    }

    /// A token is `<user>-s3cret`, or a JWT that root issued, with `s3cret` as its signature.
    pub(super) fn user_of(&self, headers: &HeaderMap) -> Option<User> {
        let token = bearer_token(headers)?;
        if token.strip_suffix(SECRET)?.ends_with('.') {
            return Some(
                User::new("system:serviceaccount:default:default").with_origin(ClusterName::root()),
            );
        }
        self.users().into_iter().find(|user| token_of(user) == token)
    }
}

fn token_of(user: &User) -> String {
    format!("{}-{SECRET}", utf8_percent_encode(user.name(), NON_ALPHANUMERIC))
}

/// A request whose workspace can still be chosen.
#[derive(Clone, Debug)]
pub(super) struct Recipe {
    pub(super) cluster: RequestedCluster,
    api: ApiRequest,
    address: Address,
    twist: Twist,
    token: String,
    spoofs: Vec<&'static str>,
    has_cookie: bool,
}

impl Recipe {
    /// `None` if its URI does not parse.
    pub(super) fn request(self, cast: &Cast) -> Option<TestRequest> {
        let mut request = assemble(self.cluster, self.api, &self.address, &self.twist)?;
        let headers = &mut request.headers;
        if !self.token.is_empty() && !headers.contains_key(AUTHORIZATION) {
            headers.insert(AUTHORIZATION, format!("Bearer {}", self.token).try_into().ok()?);
        }
        let spoof = |name| (HeaderName::from_static(name), HeaderValue::from_static(SPOOFED));
        headers.extend(self.spoofs.into_iter().map(spoof));
        headers.extend(
            self.has_cookie.then_some((COOKIE, HeaderValue::from_static("session=s3cret"))),
        );
        request.user = cast.user_of(headers);
        Some(request)
    }
}

#[derive(Clone, Debug)]
enum Address {
    Prefix,
    Header,
    /// A prefix, and a header that names another workspace and must lose.
    Both(WorkspacePath),
    /// The claim of a service account's token.
    Claim,
    None,
}

/// A way of being almost well-formed.
#[derive(Clone, Debug)]
enum Twist {
    None,
    DoubledPrefix(WorkspacePath),
    /// One byte of the path is percent-encoded.
    Escape(Index),
    /// This is put before one of the slashes of the API path.
    Insert(&'static str, Index),
    /// This is added to the workspace's path.
    Garble(&'static str),
}

/// Requests for the workspaces of a [`tree`](kcp_core::testing::tree), named by prefix, header or
/// token, and for homes, from users, service accounts and strangers.
///
/// About a third are near misses: percent-encodings, doubled prefixes, dot and empty segments, and
/// invalid paths. Many carry spoofed identity headers. They shrink towards alice's
/// `GET /clusters/root/api/v1/pods`.
pub fn request() -> impl Strategy<Value = TestRequest> {
    let cast = Arc::new(Cast::default());
    recipe(&cast).prop_filter_map("a URI that parses", move |recipe| recipe.request(&cast))
}

pub(super) fn recipe(cast: &Cast) -> impl Strategy<Value = Recipe> + use<> {
    const CLAIMS: &[&str] =
        &["x-remote-user", "x-remote-group", "x-remote-extra-scopes", "x-forwarded-for"];
    const IMPERSONATION: &[&str] =
        &["impersonate-user", "impersonate-group", "impersonate-extra-x"];
    let homes = cast
        .homes()
        .into_iter()
        .flat_map(|(_, home)| [home.join("a").ok(), home.parent(), Some(home)]);
    let homes = Vec::from_iter([WorkspacePath::root()].into_iter().chain(homes.flatten()));
    let cluster = prop_oneof![
        5 => tree_path().prop_map(RequestedCluster::Path),
        2 => select(homes).prop_map(RequestedCluster::Path),
        1 => Just(RequestedCluster::Wildcard),
    ];
    let address = prop_oneof![
        12 => Just(Address::Prefix),
        2 => Just(Address::Header),
        2 => tree_path().prop_map(Address::Both),
        1 => Just(Address::Claim),
        1 => Just(Address::None),
    ];
    let twist = prop_oneof![
        12 => Just(Twist::None),
        3 => tree_path().prop_map(Twist::DoubledPrefix),
        2 => any::<Index>().prop_map(Twist::Escape),
        2 => (select(&["/", "/.", "/..", "/%2e%2e", "%2F"][..]), any::<Index>()).prop_map(|(text, at)| Twist::Insert(text, at)),
        1 => select(&[":", ":A", ":*", "%2Fa", "%00"][..]).prop_map(Twist::Garble),
    ];
    let token = prop_oneof![
        8 => select(Vec::from_iter(cast.users().iter().map(token_of))),
        1 => select(vec!["wrong".to_owned(), String::new()]),
    ];
    let impersonation = prop_oneof![9 => Just(Vec::new()), 1 => subsequence(IMPERSONATION, 1..=2)];
    let extras = (token, subsequence(CLAIMS, 0..=2), impersonation, any::<bool>());
    (cluster, api_request_for(&cast.resources), address, twist, extras).prop_map(
        |(cluster, api, address, twist, (token, claims, impersonation, has_cookie))| {
            let spoofs = [claims, impersonation].concat();
            Recipe { cluster, api, address, twist, token, spoofs, has_cookie }
        },
    )
}

fn assemble(
    cluster: RequestedCluster,
    api: ApiRequest,
    address: &Address,
    twist: &Twist,
) -> Option<TestRequest> {
    let ApiRequest { method, mut path, query, .. } = api;
    let (mut name, mut names) = (cluster.to_string(), Names::Cluster(cluster));
    let prefixed = matches!(address, Address::Prefix | Address::Both(_));
    match twist {
        Twist::DoubledPrefix(second) if prefixed => {
            path.insert_str(0, &format!("/clusters/{second}"))
        }
        Twist::Insert(text, at) => {
            let slashes = Vec::from_iter(path.match_indices('/').map(|(at, _)| at));
            path.insert_str(*at.get(&slashes), text);
        }
        Twist::Garble(text) => (name, names) = (name + text, Names::Nonsense),
        _ => {}
    }

    let mut headers = HeaderMap::new();
    match address {
        Address::Prefix => {}
        Address::Header => drop(headers.insert(&CLUSTER_HEADER, name.as_str().try_into().ok()?)),
        Address::Both(other) => {
            drop(headers.insert(&CLUSTER_HEADER, other.as_str().try_into().ok()?))
        }
        Address::Claim => {
            let claims = URL_SAFE_NO_PAD
                .encode(serde_json::json!({"kubernetes.io": {"clusterName": name}}).to_string());
            headers.insert(AUTHORIZATION, format!("Bearer e30.{claims}.{SECRET}").try_into().ok()?);
            // A claim that is no path is no hint at all.
            if !matches!(names, Names::Cluster(RequestedCluster::Path(_))) {
                names = Names::Nothing;
            }
        }
        Address::None => names = Names::Nothing,
    }
    if prefixed {
        path.insert_str(0, &format!("/clusters/{name}"));
    }
    if let Twist::Escape(at) = twist {
        let at = 1 + at.index(path.len().checked_sub(1).filter(|&len| len > 0)?);
        let escape = percent_encoding::percent_encode_byte(*path.as_bytes().get(at)?);
        path.replace_range(at..=at, escape);
    }
    Some(TestRequest { method, uri: (path + &query).parse().ok()?, headers, names, user: None })
}
