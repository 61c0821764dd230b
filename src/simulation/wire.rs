//! The network between one command and the sandbox. It delays and spoils requests, and kills the
//! command. A request that has been sent lands whether or not its sender lives.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::BodyExt;
use octocrab::OctoBody;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::sleep;
use tower::{BoxError, ServiceExt};

use super::history::{Event, Recorder, Run};
use super::lock;
use crate::domain::snapshot::CLAIMS;
use crate::sandbox::world::{Actor, NO_OID};
use crate::sandbox::{Action, Effect, Fault, LOGIN, Sandbox, World};

/// What a request is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Op {
    /// The project's list of items, which may trail.
    List,
    /// Items by id.
    Read,
    /// An issue's comments.
    Thread,
    Commit,
    Swap,
    /// Fields or labels.
    Write,
    Comment,
    /// The commit or the swap by which a pickup records that its agent ran.
    Presence,
    Other,
}

/// What becomes of a request.
#[derive(Debug, Clone, Copy, Default)]
pub struct Fate {
    /// How long it takes to arrive, and its reply to return.
    pub there: Duration,
    pub back: Duration,
    pub effect: Option<Effect>,
    pub crash: Option<Crash>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Crash {
    Unsent,
    /// The command dies once the request is on its way.
    Sent,
}

/// Decides the fate of each of a command's requests in turn.
pub type Fates = Box<dyn FnMut(Op) -> Fate + Send>;

/// The link to GitHub that all commands share.
#[derive(Clone)]
pub struct Network {
    pub sandbox: Sandbox,
    pub router: axum::Router,
    pub recorder: Recorder,
    /// Without it, a swap is a read and then a write.
    pub atomic: bool,
}

pub struct Wire {
    pub network: Network,
    pub run: Run,
    pub fates: Mutex<Fates>,
    pub killed: Notify,
}

impl Op {
    fn of(path: &str, body: &Value) -> Self {
        let is_claim = |variables| updates(variables).any(|it| it.name.starts_with(CLAIMS));
        let is_lease = body["message"].as_str().is_some_and(|it| it.starts_with("trueboard lease"));
        match body["operationName"].as_str() {
            Some("Page" | "Index" | "Matches" | "Entries") => Self::List,
            Some("Cards") => Self::Read,
            Some("Threads") => Self::Thread,
            Some("SwapRefs") if is_claim(&body["variables"]) => Self::Swap,
            Some("SwapRefs") => Self::Presence,
            Some("SetValue" | "ClearValue" | "AddLabels" | "RemoveLabels") => Self::Write,
            Some("AddComment") => Self::Comment,
            None if is_lease => Self::Commit,
            None if path.ends_with("/git/commits") => Self::Presence,
            _ => Self::Other,
        }
    }

    pub fn writes(self) -> bool {
        matches!(self, Self::Commit | Self::Swap | Self::Write | Self::Comment | Self::Presence)
    }
}

impl Wire {
    pub async fn send(
        self: Arc<Self>,
        request: Request<OctoBody>,
    ) -> Result<Response<Body>, BoxError> {
        let (head, body) = request.into_parts();
        let bytes = body.collect().await?.to_bytes();
        let json: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let op = Op::of(head.uri.path(), &json);
        let fate = lock(&self.fates)(op);
        if fate.crash.is_some() {
            self.killed.notify_one();
        }
        if fate.crash == Some(Crash::Unsent) {
            return std::future::pending().await;
        }
        let flight = async move {
            sleep(fate.there).await;
            let request = Request::from_parts(head, Body::from(bytes));
            let reply = self.deliver(request, op, &json["variables"], fate.effect).await;
            sleep(fate.back).await;
            reply
        };
        tokio::spawn(flight).await.expect("the sandbox does not panic")
    }

    async fn deliver(
        &self,
        request: Request<Body>,
        op: Op,
        variables: &Value,
        effect: Option<Effect>,
    ) -> Result<Response<Body>, BoxError> {
        let Network { sandbox, router, recorder, atomic } = &self.network;
        if let Some(effect) = effect {
            recorder.note(Event::Fault(self.run, effect));
            let token = Some(self.run.to_string());
            sandbox.act(Action::Fault(Fault { token, ..Fault::once("any", effect) }))?;
            return Ok(router.clone().oneshot(request).await?);
        }
        if op == Op::Swap {
            if !sandbox.inspect(|world| updates(variables).all(|update| update.holds(world)))? {
                recorder.note(Event::SwapLost(self.run));
            } else if !atomic {
                return self.overwrite(variables).await;
            }
        }
        let (head, body) = router.clone().oneshot(request).await?.into_parts();
        let bytes = body.collect().await?.to_bytes();
        if op == Op::Read {
            recorder.note(Event::Read(self.run, issues_in(&bytes)));
        }
        Ok(Response::from_parts(head, Body::from(bytes)))
    }

    /// The second half of a swap that is not atomic, one round trip after its check.
    async fn overwrite(&self, variables: &Value) -> Result<Response<Body>, BoxError> {
        sleep(Duration::from_millis(400)).await;
        self.network.sandbox.edit(|world| {
            world.actor = Actor { login: LOGIN.to_owned(), token: Some(self.run.to_string()) };
            updates(variables).for_each(|update| world.set_ref(0, update.name, update.after));
        })?;
        Ok(Response::new(Body::from(r#"{"data": {"a0": {"clientMutationId": null}}}"#)))
    }
}

struct Update<'a> {
    name: &'a str,
    before: Option<&'a str>,
    after: Option<&'a str>,
}

impl Update<'_> {
    fn holds(&self, world: &World) -> bool {
        world.repos[0].refs.get(self.name).map(String::as_str) == self.before
    }
}

fn updates(variables: &Value) -> impl Iterator<Item = Update<'_>> {
    variables["updates"].as_array().into_iter().flatten().map(|update| {
        let oid = |key| update[key].as_str().filter(|oid| *oid != NO_OID);
        let name = update["name"].as_str().unwrap_or_default();
        Update { name, before: oid("beforeOid"), after: oid("afterOid") }
    })
}

/// The numbers of the issues whose URLs a reply holds.
fn issues_in(reply: &Bytes) -> Vec<u64> {
    let text = String::from_utf8_lossy(reply);
    let after_each = text.split("/issues/").skip(1);
    after_each.filter_map(|rest| rest.split('"').next()?.parse().ok()).collect()
}
