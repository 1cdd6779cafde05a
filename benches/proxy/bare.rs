//! The least that a proxy on hyper can do: it takes the prefix off, and checks nothing.

use futures_util::{TryFutureExt, future::Either};
use http::header::{CONNECTION, HOST};
use http::{Request, Response, Uri};
use hyper::body::Incoming;
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kcp_core::{BoxError, resolve::TargetUrl};
use tower::Service;

use crate::PREFIX;

/// The client that most proxies on hyper use.
pub fn stock_client() -> Client<HttpConnector, Incoming> {
    let mut tcp = HttpConnector::new();
    tcp.set_nodelay(true);
    Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(tcp)
}

/// `client` must always be ready.
pub fn proxy<C, B>(
    backend: TargetUrl,
    mut client: C,
) -> impl Service<Request<Incoming>, Response = Response<B>, Error = BoxError, Future: Send> + Clone
where
    C: Service<Request<Incoming>, Response = Response<B>, Error: Into<BoxError>, Future: Send>
        + Clone,
    B: Send,
{
    tower::service_fn(move |mut request: Request<Incoming>| match rewrite(&mut request, &backend) {
        Ok(()) => Either::Left(client.call(request).err_into().map_ok(|mut response| {
            response.headers_mut().remove(CONNECTION);
            response
        })),
        Err(error) => Either::Right(std::future::ready(Err(error))),
    })
}

fn rewrite(request: &mut Request<Incoming>, backend: &TargetUrl) -> Result<(), BoxError> {
    let rest = request.uri().path_and_query().and_then(|path| path.as_str().strip_prefix(PREFIX));
    *request.uri_mut() = Uri::builder()
        .scheme(backend.scheme())
        .authority(backend.authority().clone())
        .path_and_query(rest.ok_or("the path lacks the prefix")?)
        .build()?;
    request.headers_mut().remove(HOST);
    Ok(())
}
