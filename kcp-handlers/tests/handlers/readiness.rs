//! The host's own checks of `/readyz`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use kcp_handlers::server::Server;
use tower::Layer;

use crate::common::{Recorder, request, send};

#[test]
fn a_check_still_counts_after_it_has_panicked() {
    let (mut server, has_run) = (Server::<()>::new(), AtomicBool::new(false));
    server.add_ready_check("index", move || {
        assert!(has_run.swap(true, SeqCst), "the host's bug");
        Err("not synced".into())
    });
    let service = server.layer().layer(Recorder::default());
    let probe = || send(&service, request("GET /readyz", &[]));
    assert!(catch_unwind(AssertUnwindSafe(probe)).is_err());
    assert_eq!(probe().body(), "[-]index failed: not synced\nreadyz check failed\n");
}
