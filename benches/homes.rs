//! Home schemes with names of two lengths, and the home layer over stores of two sizes.

#![expect(clippy::expect_used, reason = "a benchmark with broken input must not report a figure")]

use std::collections::HashMap;
use std::convert::Infallible;
use std::future::{Ready, ready};
use std::hint::black_box;
use std::sync::{PoisonError, RwLock};

use bytes::Bytes;
use divan::{AllocProfiler, Bencher};
use futures_executor::block_on;
use http::{Request, Response, request::Parts};
use kcp_benches::is_measuring;
use kcp_core::auth::{Attributes, Decision, User};
use kcp_core::home::{HomeFormat, HomeScheme};
use kcp_core::{BoxError, WorkspacePath};
use kcp_handlers::home::{Grant, HomeLayer, HomeStore, NewWorkspace, StoredWorkspace};
use kcp_handlers::{AuthenticationLayer, FrontLayer};
use tower::{Layer, Service, service_fn};

#[global_allocator]
static ALLOCATOR: AllocProfiler = AllocProfiler::system();

/// How many homes exist.
const SIZES: [usize; 2] = [10_000, 100_000];
const FORMATS: [HomeFormat; 3] = [HomeFormat::Base32, HomeFormat::Buckets, HomeFormat::Hashed];

fn main() {
    divan::main();
}

#[divan::bench(args = FORMATS, consts = [6, 60])]
fn home_of<const NAME_LENGTH: usize>(bencher: Bencher, format: HomeFormat) {
    let (scheme, user) = (HomeScheme::new(format), "u".repeat(NAME_LENGTH));
    bencher.bench(|| assert!(black_box(scheme.home_of(black_box(&user))).is_ok()));
}

#[derive(Default)]
struct Store(RwLock<HashMap<WorkspacePath, StoredWorkspace>>);

impl Store {
    fn read(&self, path: &WorkspacePath) -> Option<StoredWorkspace> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(path).cloned()
    }
}

impl HomeStore for Store {
    async fn get(&self, path: &WorkspacePath) -> Result<Option<StoredWorkspace>, BoxError> {
        Ok(self.read(path))
    }

    fn get_now(&self, path: &WorkspacePath) -> Option<Result<Option<StoredWorkspace>, BoxError>> {
        Some(Ok(self.read(path)))
    }

    async fn create(&self, new: &NewWorkspace) -> Result<(), BoxError> {
        let mut all = self.0.write().unwrap_or_else(PoisonError::into_inner);
        all.entry(new.path().clone()).or_insert(StoredWorkspace::ready().with_owner(new.owner()));
        Ok(())
    }

    async fn grant(&self, grant: &Grant) -> Result<(), BoxError> {
        let mut all = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let home = all.get_mut(grant.home()).ok_or("no such home")?;
        *home = home.clone().with_granted(true);
        Ok(())
    }
}

/// A request as it reaches the home layer.
fn request(user: usize, uri: impl FnOnce(WorkspacePath) -> String) -> Request<()> {
    let user = User::new(format!("user-{user}@example.com"));
    let uri = uri(HomeScheme::default().home_of(user.name()).expect("a home"));
    let keep = |request: Request<()>| {
        let mut response = Response::new(Bytes::new());
        response.extensions_mut().insert(request);
        ready(Ok::<_, Infallible>(response))
    };
    let authentication = AuthenticationLayer::new(move |_: &Parts| Some(user.clone()));
    let mut earlier = (FrontLayer::new(), authentication).layer(service_fn(keep));
    let Ok(mut response) = block_on(earlier.call(Request::get(uri).body(()).expect("a URI")));
    response.extensions_mut().remove().expect("a request that passed")
}

fn in_home(home: WorkspacePath) -> String {
    format!("/clusters/{home}/api/v1/namespaces/default/configmaps")
}

/// Times the layer alone, once users 0 to `size` have homes. `next` makes the nth request.
fn time_layer(bencher: Bencher, size: usize, next: impl Fn(usize) -> Request<()>) {
    fn serve(_: Request<()>) -> Ready<Result<Response<Bytes>, Infallible>> {
        ready(Ok(Response::default()))
    }
    let url = "https://kcp.example.com".parse().expect("a URL");
    let layer = HomeLayer::new(Store::default(), |_: &Attributes<'_>| Decision::Allow, url);
    let mut service = layer.layer(service_fn(serve));
    let mut send = |request| {
        let Ok(response) = block_on(service.call(request));
        assert_eq!(response.status(), 200);
    };
    let size = if is_measuring() { size } else { 1 };
    (0..size).for_each(|user| send(request(user, in_home)));
    let mut numbers = 0..;
    bencher.with_inputs(|| next(numbers.next().unwrap_or(0))).bench_local_values(send);
}

#[divan::bench(args = SIZES)]
fn request_elsewhere(bencher: Bencher, size: usize) {
    time_layer(bencher, size, |n| request(n % size, |_| "/clusters/root:org:team/api".into()));
}

#[divan::bench(args = SIZES)]
fn request_in_a_ready_home(bencher: Bencher, size: usize) {
    time_layer(bencher, size, |n| request(n % size, in_home));
}

#[divan::bench(args = SIZES)]
fn first_request(bencher: Bencher, size: usize) {
    time_layer(bencher, size, |n| request(size + n, in_home));
}

#[divan::bench(args = SIZES)]
fn get_tilde(bencher: Bencher, size: usize) {
    const TILDE: &str = "/clusters/root/apis/tenancy.kcp.io/v1alpha1/workspaces/~";
    time_layer(bencher, size, |n| request(n % size, |_| TILDE.into()));
}
