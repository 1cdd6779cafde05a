//! A client that keeps writing while its servers are killed.

use std::{collections::HashSet, time::Duration};

use http::Request;
use kcp_examples::testing::DEADLINE;
use serde_json::Value;
use tokio::{sync::watch, time};
use tokio_util::task::AbortOnDropHandle;

use super::Caller;

pub struct Writer {
    acknowledged: watch::Receiver<Vec<Value>>,
    _task: AbortOnDropHandle<()>,
}

impl Writer {
    /// Creates objects at `path`, with `pause` between them.
    pub fn start(Caller(client): Caller, path: String, pause: Duration) -> Self {
        let (made, acknowledged) = watch::channel(Vec::new());
        let task = tokio::spawn(async move {
            loop {
                let request = Request::post(&path).header("content-type", "application/json");
                let request = request.body(r#"{"metadata": {"generateName": "w-"}}"#.into());
                match client.request(request.unwrap()).await {
                    Ok(object) => made.send_modify(|made| made.push(object)),
                    Err(_) => time::sleep(Duration::from_millis(100)).await,
                }
                time::sleep(pause).await;
            }
        });
        Self { acknowledged, _task: AbortOnDropHandle::new(task) }
    }

    /// Waits until that many more are acknowledged.
    pub async fn advance(&mut self, count: usize) {
        let goal = self.acknowledged.borrow().len() + count;
        let reached = self.acknowledged.wait_for(|made| made.len() >= goal);
        time::timeout(DEADLINE, reached).await.expect("more writes").unwrap();
    }

    /// Gives the objects that were acknowledged.
    pub fn stop(self) -> Vec<Value> {
        self.acknowledged.borrow().clone()
    }
}

#[track_caller]
pub fn assert_none_lost(acknowledged: &[Value], list: &Value) {
    // The items of a list may lack their kind.
    let stored = list["items"].as_array().unwrap().iter().map(|it| &it["metadata"]);
    let stored = HashSet::<_>::from_iter(stored);
    assert_eq!(acknowledged.iter().find(|made| !stored.contains(&made["metadata"])), None);
}
